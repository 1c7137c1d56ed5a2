"""The config generator and the rank aggregation, against the chapter's worked examples."""

import numpy as np
import polars as pl
import pytest

from benchmarks.generators import generated_job
from matchwell.assisting.debugger.configs import (
    MOST_ATTRIBUTES,
    Attribute,
    config_tree,
    describe_attributes,
    promising,
)
from matchwell.assisting.debugger.joins import Words, join_configs
from matchwell.assisting.debugger.ranking import Lists
from matchwell.blocking.topk import TopK
from matchwell.engine.task import read_task
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.topk_join import TopPairs, similarities


def tree(description_words):
    e_scores, words = (0.9, 0.3, 0.1, 0.6), (2, 1, 1, description_words)
    root = tuple(Attribute(f, "string", e_scores[f], (words[f], words[f])) for f in range(4))
    return [["".join("ncsd"[a.field] for a in c) for c in level] for level in config_tree(root)]


def test_figure_3_3_a_drops_the_lowest_e_score():
    assert tree(2) == [["ncsd"], ["ncd", "csd", "nsd", "ncs"], ["nd", "cd", "nc"], ["n", "d"]]


def test_figure_3_3_b_drops_the_long_attribute_first():
    assert tree(25) == [["ncsd"], ["ncs", "csd", "nsd", "ncd"], ["nc", "cs", "ns"], ["n", "c"]]


def figure_3_8():
    items = Pairs(np.zeros(4, np.int32), np.arange(1, 5, dtype=np.int32))  # a, b, c and d
    scores = np.array([[1.0, 0.8, 0.8, 0.6], [0.9, 0, 0.7, 0.6], [0.5, 0.8, 0.3, 0.2]])
    return Lists(items, [TopPairs(items[row > 0], row[row > 0]) for row in scores])


def test_figure_3_8_medrank():
    lists = figure_3_8()

    assert lists.ranks.tolist() == [[1, 2, 2, 4], [1, 4, 2, 3], [2, 1, 3, 4]]
    assert lists.median_ranks().tolist() == [1, 2, 2, 4]


def test_weights_lean_towards_lists_that_hold_matches():
    lists = figure_3_8()
    grown = 1 + np.log(2)

    weights = lists.reweighted(np.ones(3) / 3, matches=np.array([1]))

    assert weights == pytest.approx(np.array([grown, 1, grown]) / (2 * grown + 1))
    assert lists.median_ranks(np.array([0.2, 0.2, 0.6])).tolist() == [2, 1, 3, 4]


def test_types_e_scores_and_promising_attributes():
    def table(genders):
        return pl.DataFrame(
            {
                "name": [f"anna {'bcdefghi'[row % 8]}" if row < 12 else None for row in range(16)],
                "price": [f"{row * row}.5" for row in range(16)],
                "gender": genders * 8,
                "state": ["texas", "ohio", "utah", "utah"] * 4,
            }
        )

    tables = [table(["male", "female"]), table(["m", "f"])]
    records = read_task(tables, columns=tables[0].columns).job.records

    name, _, _, state = attributes = describe_attributes(records)

    assert [a.type for a in attributes] == ["string", "numeric", "boolean", "categorical"]
    present, unique = 12 / 16, 8 / 12
    assert name.e_score == pytest.approx((2 * present * unique / (present + unique)) ** 2)
    assert name.lengths == (1.5, 1.5)
    assert promising(attributes) == (name, state)


def test_wide_tables_keep_their_best_attributes():
    attributes = [Attribute(field, "string", (field + 1) / 30, (1, 1)) for field in range(30)]

    assert {a.field for a in promising(attributes)} == set(range(30 - MOST_ATTRIBUTES, 30))


def test_a_config_is_the_set_of_its_fields_words():
    left = pl.DataFrame({"name": ["jim jim madison"], "city": ["smith madison"]})
    right = pl.DataFrame({"name": ["jim smith"], "city": ["madison"]})
    words = Words.of(read_task([left, right], columns=left.columns).job.records)

    scores = [similarities(words.within(f), np.array([0]), np.array([1])) for f in ([0, 1], [0])]

    assert np.concatenate(scores).tolist() == [1, 1 / 3]


def test_reuse_across_configs_changes_no_list():
    dataset = generated_job(3, rows=150, domain="people")
    job = read_task([t for t in (dataset.left, dataset.right) if t is not None]).job
    kept = TopK(k=1).block(job)
    left, right = np.meshgrid(job.records.left, job.records.right)
    every = Pairs.of(left.ravel(), right.ravel())
    dropped = every[kept.find(every.left, every.right) < 0]

    joined = join_configs(job.records, kept, k=30)

    assert len(joined.configs) >= 6
    for config, found in zip(joined.configs, joined.lists, strict=True):
        scores = similarities(joined.words.for_config(config), dropped.left, dropped.right)
        best = np.sort(np.argsort(-scores, kind="stable")[:30])
        assert found.pairs.keys.tolist() == dropped.keys[best[scores[best] > 0]].tolist()
