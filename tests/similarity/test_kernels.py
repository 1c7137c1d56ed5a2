from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import OSA
from scipy.sparse import csr_array

from benchmarks.generators import generated_job
from matchwell.similarity import comparing
from matchwell.similarity.edits import edit_distance, edit_table
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.search import build_index, search
from tests.jobs import job_of

WORDS = st.text("abcé語", max_size=64)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(WORDS, WORDS)
def test_edit_distance_equals_rapidfuzz(first, second):
    chars, table = np.array([ord(c) for c in first + second], np.int32), edit_table()
    assert edit_distance(chars, 0, len(first), len(first), len(second), table) == OSA.distance(
        first, second
    )
    assert not table.any()


@pytest.fixture(scope="module", params=["people", "products"])
def job(request):
    return job_of(generated_job(3, rows=600, domain=request.param).left)


def all_cosines(job):
    matrix = csr_array((job.vectors.weights, job.vectors.terms, job.vectors.start))
    cosines = (matrix @ matrix.T).toarray()
    np.fill_diagonal(cosines, 0)
    return cosines


def test_search_without_a_budget_equals_brute_force(job):
    index = build_index(job.vectors, len(job.idf), job.records.left)
    queries = np.arange(len(job.records), dtype=np.int32)
    found = search(job.vectors, index, queries, 5, budget=10**9, rescored=5)
    np.testing.assert_allclose(found.cosines, -np.sort(-all_cosines(job))[:, :5], atol=1e-5)


def test_search_within_its_budget_finds_the_nearest(job):
    assert (
        np.isclose(job.neighbours.cosines[:, 0], all_cosines(job).max(axis=1), atol=1e-5).mean()
        > 0.97
    )


def test_tokens_are_counted_once_a_record():
    job = job_of({"name": ["mill mill", "mill lane", "ab12 lane"]})
    counts = job.frequencies.counts[np.unique(job.records.tokens.token_term)]
    assert Counter(counts) == {2: 2, 1: 2}  # mill and lane; ab12 and its 12


@pytest.mark.parametrize(
    ("first", "second", "level"),
    [
        ("Ann Lee", "ann lee", comparing.EQUAL),
        ("Lee, Ann", "ann lee", comparing.REARRANGED),
        ("KDL-52XBR6", "kdl52xbr6", comparing.REARRANGED),
        ("Jonathan", "Jonahtan", comparing.ONE_EDIT),
        ("Catherine Ng", "Kathryn Ng", comparing.ALIKE + 1),
        ("J", "Jonathan", comparing.CONTAINED),
        ("IBM", "International Business Machines", comparing.CONTAINED),
        ("Jonathan", None, comparing.MISSING),
    ],
)
def test_levels_name_how_values_relate(first, second, level):
    job = job_of({"name": [first], "city": ["york"]}, {"name": [second or "-"], "city": ["york"]})
    levels = comparing.compare(job, Pairs.of([0], [1])).levels[0]
    named = [at for at, field in enumerate(job.records.schema.fields) if field.left == ("name",)]
    assert (levels[named[0]] if named else comparing.MISSING) == level
