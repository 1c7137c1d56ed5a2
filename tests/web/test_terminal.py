import re
import subprocess
import sys
from pathlib import Path
from threading import Event

import polars as pl
import pytest

import matchwell
from matchwell.api.labelling import start_labelling
from matchwell.api.reviewing import Review
from matchwell.api.verifying import start_verifying
from matchwell.engine.task import read_task
from matchwell.tables.label_file import LabelFile

EXAMPLE = Path(matchwell.__file__).parent / "example"
TABLES, GOLD = (EXAMPLE / "left.csv", EXAMPLE / "right.csv"), EXAMPLE / "matches.csv"


def label(*options, typed=""):
    command = [sys.executable, "-m", "matchwell", "label", *TABLES, *options]
    return subprocess.run(command, input=typed, capture_output=True, text=True)


def test_the_terminal_takes_answers_and_undo(tmp_path):
    labels = tmp_path / "labels.csv"

    run = label("--labels", labels, "--terminal", typed="y\nY\nz\nno\nu\nq\ny\n")

    shown = re.findall(r"(\w+) in left.csv +(\w+) in right.csv", run.stderr)
    assert (run.returncode, run.stdout, shown[3]) == (0, "", shown[1])
    expected = [(*shown[0], "1"), (*shown[1], "0"), (*shown[4], "unsure")]
    assert pl.read_csv(labels, infer_schema=False).rows() == expected


def test_an_unknown_line_from_a_pipe_stops_before_answers_can_shift(tmp_path):
    labels = tmp_path / "labels.csv"

    run = label("--labels", labels, "--terminal", typed="1\n0\nYes\nmatch\ny\n")

    assert (run.returncode, pl.read_csv(labels)["label"].to_list()) == (2, [1, 0, 1])
    assert "'match' is not an answer" in run.stderr


@pytest.mark.parametrize(("mark", "separator", "end"), [("\ufeff", ";", "\r\n"), ("", ",", "\n")])
def test_an_answers_file_keeps_the_form_that_it_was_saved_in(tmp_path, mark, separator, end):
    ids = read_task([pl.DataFrame({"id": ["a", "b", "é"], "name": ["x", "y", "z"]})]).ids
    saved = f"{mark}left_id,right_id,label,note{end}a,b,0,sure{end}".replace(",", separator)
    (path := tmp_path / "labels.csv").write_bytes(saved.encode())
    file = LabelFile(path, *ids)

    file.append(0, 2, True)
    assert path.read_bytes().decode() == saved + f"a,é,1,{end}".replace(",", separator)
    file.pop()
    assert path.read_bytes().decode() == saved


def test_the_oracle_spends_its_budget_on_the_golds_answers(tmp_path):
    label("--labels", tmp_path / "labels.csv", "--oracle", GOLD, "--budget", "12")

    answers, gold = pl.read_csv(tmp_path / "labels.csv").rows(), pl.read_csv(GOLD).rows()
    assert len(answers) == 12
    assert all(((left, right) in gold) == label for left, right, label in answers)


@pytest.mark.parametrize(
    ("options", "cause"), [(["--terminal"], "does not go with"), ([], "would overwrite")]
)
def test_bad_options_leave_the_gold_alone(tmp_path, options, cause):
    (gold := tmp_path / "gold.csv").write_text(GOLD.read_text())

    run = label("--labels", gold, "--oracle", gold, *options)

    assert (run.returncode, gold.read_text()) == (2, GOLD.read_text())
    assert cause in run.stderr


def test_answers_go_on_while_retraining_is_held_up_and_its_failure_is_shown(tmp_path):
    session, released = start_labelling(*TABLES, labels=tmp_path / "labels.csv"), Event()

    def retrain():
        released.wait(60)
        raise MemoryError

    session.retrain = retrain
    with Review(session) as review:
        for _ in range(25):
            review.act(review.view().ticket, "no")
        view = review.view()
        released.set()
        assert (view.progress.answered, view.learning) == (25, True)
        while not (fault := review.view().fault):
            pass

    assert "MemoryError" in fault


def test_the_verifier_finds_the_lost_matches_and_never_asks_twice_across_a_restart(tmp_path):
    gold = pl.read_csv(GOLD)
    options = {"labels": tmp_path / "labels.csv", "pairs": gold.head(40)}
    asked = []
    for _ in range(2):
        with Review(start_verifying(*TABLES, **options)) as review:
            for turn in range(25):
                asked.append((view := review.view()).pair.ids)
                wrong = "no" if turn % 2 else "unsure"
                review.act(view.ticket, "yes" if asked[-1] in gold.rows() else wrong)

    assert len(set(asked)) == 50
    assert set(asked) & set(gold.rows()) == set(gold.slice(40).rows())
    assert sum(count for _, count in review.progress().causes) == len(gold) - 40
