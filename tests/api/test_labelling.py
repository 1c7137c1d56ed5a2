import numpy as np
import polars as pl
import pytest

import matchwell
from benchmarks.generators import generated_job, people
from benchmarks.truth import evaluate_scored
from matchwell.assisting.choosing import implied
from matchwell.matching.protocol import Labels
from matchwell.similarity.pairs import Pairs
from tests.jobs import GOLD, LEFT, RIGHT, text_table


def test_answers_imply_others():
    labels = Labels.of([0, 1, 2], [1, 2, 3], np.array([True, True, False]))
    assert implied(5, labels, Pairs.of([0, 0, 0, 3], [2, 3, 4, 4])).tolist() == [
        True,
        True,
        False,
        False,
    ]


def test_questions_are_new_and_never_implied(tmp_path):
    job = people(600)
    session = matchwell.label(job.left, labels=tmp_path / "l.csv", oracle=job.gold, budget=80)
    left, right, match = np.array(session.file.entries).T
    left, right = session.task.records_of(left, right)
    assert len(match) == 80
    assert 0.15 < match.mean() < 0.85
    for at in range(80):
        earlier = Labels.of(left[:at], right[:at], match[:at] > 0)
        assert not implied(600, earlier, Pairs.of(left[at : at + 1], right[at : at + 1])).any()


def test_answers_mend_a_job_that_starts_badly(tmp_path):
    job = next(
        j
        for seed in range(91_000, 91_099)
        if (j := generated_job(seed, 2000, "products")).right is not None and len(j.gold) > 300
    )
    options = {"labels": tmp_path / "l.csv", "prior": "none"}
    before = matchwell.evaluate(matchwell.link(job.left, job.right, prior="none"), job.gold)
    session = matchwell.label(job.left, job.right, oracle=job.gold, budget=120, **options)
    after = matchwell.evaluate(matchwell.link(job.left, job.right, **options), job.gold)
    assert 1 - after.f1 < 0.7 * (1 - before.f1)
    assert evaluate_scored(session.lesson.scored, job) == after
    assert session.estimate.precision.low <= after.precision <= session.estimate.precision.high


def test_a_session_resumes_and_undoes_and_keeps_the_users_own_columns(tmp_path):
    path = tmp_path / "l.csv"
    text_table(GOLD).head(1).with_columns(label=1, note=pl.lit("mine")).write_csv(path)
    session = matchwell.start_labelling(LEFT, RIGHT, labels=path)
    first = session.next()
    session.answer(first, None)
    second = session.next()
    session.answer(second, False)
    assert text_table(path).select("label", "note").rows() == [
        ("1", "mine"),
        ("unsure", None),
        ("0", None),
    ]

    resumed = matchwell.start_labelling(LEFT, RIGHT, labels=path)
    assert resumed.answered == 3
    assert resumed.undo().left_row == resumed.next().left_row == second.left_row
    assert len(text_table(path)) == 2


def test_an_easy_job_settles_and_a_small_one_runs_out(tmp_path):
    assert matchwell.label(
        LEFT, RIGHT, labels=tmp_path / "a.csv", oracle=GOLD, budget=80
    ).estimate.settled
    table = text_table(LEFT).head(3)
    session = matchwell.label(
        table, labels=tmp_path / "b.csv", oracle=lambda a, b: False, budget=50
    )
    assert session.answered <= 3
    assert session.next() is None


def test_the_answers_file_cannot_be_an_input():
    with pytest.raises(matchwell.InputError, match="overwrite the input"):
        matchwell.start_labelling(LEFT, RIGHT, labels=LEFT)


@pytest.mark.parametrize("gold", ["left_id,right_id\n", "id,cluster\nA101,\n"])
def test_an_oracle_that_knows_no_match_gives_no_answers(tmp_path, gold):
    (tmp_path / "gold.csv").write_text(gold)
    with pytest.raises(matchwell.InputError, match="every answer would be no"):
        matchwell.label(LEFT, labels=tmp_path / "l.csv", oracle=tmp_path / "gold.csv")
    assert not (tmp_path / "l.csv").exists()
