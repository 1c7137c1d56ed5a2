"""What each field is like, as numbers that mean the same in every job."""

from typing import NamedTuple

import numpy as np

from matchwell.runtime import Array
from matchwell.similarity.job import Job
from matchwell.tables.records import Records
from matchwell.tables.tokens import WORD, record_tokens

SAMPLED = 300  # Records.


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
    sample = records.values[records.sample(range(len(records)), SAMPLED)]
    field_count = sample.shape[1]
    terms, record, field = record_tokens(records.tokens, sample)
    held = np.unique((record << 32 | terms) * 32 + field)
    _, group, fields_holding = np.unique(held // 32, return_inverse=True, return_counts=True)
    shares = np.bincount(held % 32, 1 / fields_holding[group], field_count)
    return (shares + 1) / (np.bincount(held % 32, minlength=field_count) + 1)


def field_sums(job: Job) -> Array:
    """Per field: its values' number, then their information, words, digits and numbers in all."""
    records, tokens = job.records, job.records.tokens
    counts = records.frequencies.counts[tokens.value_term]
    with_digits = np.append(0, (tokens.token_class != WORD).cumsum())[tokens.token_start]
    per_value = [1, job.idf[tokens.value_term], np.diff(tokens.token_start)]
    per_value += [np.diff(with_digits) > 0, job.quantiles >= 0]
    field_count = len(job.field_weights)
    return np.array([np.bincount(records.value_field, counts * v, field_count) for v in per_value])


def field_traits(job: Job, sums: Array | None = None) -> Traits:
    """`sums` are the whole job's, where these records are only some of its own."""
    sums = field_sums(job) if sums is None else sums
    (nats, words, digits, numeric), most = sums[1:] / sums[0].clip(1), job.most_information
    names = (digits < 0.2) & (words <= 4) & (nats >= min(4.3, 0.47 * most))
    traits = [job.field_weights, _own_share(job.records), nats / most, np.log1p(words) / 4]
    return Traits(*np.array([*traits, numeric, names], np.float32))
