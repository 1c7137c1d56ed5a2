"""What each field is like, as numbers that mean the same in every job."""

from typing import NamedTuple

import numpy as np

from matchwell.runtime import Array
from matchwell.similarity.job import Job
from matchwell.tables.records import Records
from matchwell.tables.tokens import WORD, record_tokens


class Traits(NamedTuple):
    """Each has a value per field, from about 0 to 1."""

    weight: Array
    own_share: Array
    information: Array
    words: Array
    numeric: Array
    names: Array
    """Short, varied and made of letters, as names are. What describes only the row, such as a date,
    an amount or a status, seldom is; so such a field counts even if near records differ in it."""


def _own_share(records: Records) -> Array:
    """How much of each field is not said again by another, as a surname is by a full name."""
    sample = records.values[records.sample(range(len(records)), 300)]
    field_count = sample.shape[1]
    terms, record, field = record_tokens(records.tokens, sample)
    held = np.unique((record << 32 | terms) * 32 + field)
    _, group, fields_holding = np.unique(held // 32, return_inverse=True, return_counts=True)
    shares = np.bincount(held % 32, 1 / fields_holding[group], field_count)
    return (shares + 1) / (np.bincount(held % 32, minlength=field_count) + 1)


def field_traits(job: Job) -> Traits:
    records, tokens = job.records, job.records.tokens
    field_count = len(job.field_weights)
    counts = records.frequencies.counts[tokens.value_term]
    held = np.bincount(records.value_field, counts, field_count).clip(1)

    def mean(per_value: Array) -> Array:
        return np.bincount(records.value_field, counts * per_value, field_count) / held

    nats, most = mean(job.idf[tokens.value_term]), job.most_information
    words = mean(np.diff(tokens.token_start))
    with_digits = np.append(0, (tokens.token_class != WORD).cumsum())[tokens.token_start]
    names = (mean(np.diff(with_digits) > 0) < 0.2) & (words <= 4) & (nats >= min(4.3, 0.47 * most))
    traits = [job.field_weights, _own_share(records), nats / most, np.log1p(words) / 4]
    return Traits(*np.array([*traits, mean(job.quantiles >= 0), names], np.float32))
