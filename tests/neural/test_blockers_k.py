"""The choice of k, with a blocker that loses a known number of matches at each k."""

from dataclasses import dataclass

import numpy as np
import pytest

import matchwell
from benchmarks.generators import products
from benchmarks.truth import gold_records
from matchwell import InputError
from matchwell.assisting.choosing_k import choose_k
from matchwell.blocking.neural import SIF
from matchwell.embeddings.words import CharacterGrams
from matchwell.engine.task import read_task
from matchwell.runtime import running
from matchwell.similarity.pairs import Pairs

SHOP = products(300)  # Three lost matches are tolerated.


@dataclass(frozen=True)
class Leaky:
    gold: Pairs
    lost: dict
    k: int | None = None

    def block(self, job):
        left, right = np.meshgrid(job.records.left, job.records.right)
        every, lost = Pairs.of(left.ravel(), right.ravel()), self.gold[: self.lost.get(self.k, 0)]
        return every[lost.find(every.left, every.right) < 0]


@pytest.fixture(autouse=True)
def one_thread():
    with running(threads=1):
        yield


@pytest.fixture(scope="module")
def task():
    return read_task([SHOP.left, SHOP.right])


@pytest.fixture(scope="module")
def gold(task):
    return Pairs.of(*gold_records(SHOP, task.job.records))


def test_a_person_stops_at_the_first_k_that_loses_few_and_is_asked_nothing_twice(task, gold):
    asked = []

    def oracle(pairs):
        asked.extend(pairs.keys)
        return gold.find(pairs.left, pairs.right) >= 0

    assert choose_k(task, Leaky(gold, {1: 150, 5: 40, 10: 4, 20: 3}), oracle=oracle).k == 20
    assert len(asked) == len(set(asked)) < 300


def test_without_a_person_the_prior_answers(task, gold):
    assert choose_k(task, Leaky(gold, {1: 150, 5: 40})).k == 10


def test_labels_overrule_the_prior(gold):
    labels = SHOP.gold.with_columns(label=0)
    task = read_task([SHOP.left, SHOP.right], labels=labels)
    assert choose_k(task, Leaky(gold, {1: 150, 5: 40})).k == 1


def test_train_blocker_shows_the_rows_and_takes_the_answers():
    def train(answer):
        def ask(table):
            assert {"left_id", "right_id"} < set(table.columns)
            return [answer] * len(table)

        blocker = SIF(words=CharacterGrams(size=64))
        return matchwell.train_blocker(SHOP.left, SHOP.right, blocker=blocker, ask=ask)

    assert train(False).k == 1
    assert train(True).k > 20


def test_train_blocker_refuses_other_blockers():
    with pytest.raises(InputError, match="Unknown neural blocker 'topk'"):
        matchwell.train_blocker(SHOP.left, blocker="topk")
