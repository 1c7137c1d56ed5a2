import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import matchwell
from matchwell.assisting.differences import mark, side_by_side
from matchwell.similarity.pairs import Pairs

EXAMPLE = Path(matchwell.__file__).parent / "example"
WORTH = {"name": 3.0, "city": 1.5, "trade": 1.0}


class Additive:
    """Each column adds its worth if equal and takes it away if not, so its effect is known."""

    name, uses_rivals = "additive", False

    def fit(self, job, pairs, labels):
        return self, self.score(job, pairs, labels)

    def score(self, job, pairs, labels):
        left, right = job.records.values[pairs.left], job.records.values[pairs.right]
        votes = np.where(left == right, 1, -1) * ((left >= 0) & (right >= 0))
        return expit(votes @ [WORTH[str(field)] for field in job.records.schema.fields])


@dataclass
class AllPairs:
    equal_in: int | None = None

    def block(self, job):
        left, right = (side.ravel() for side in np.meshgrid(job.records.left, job.records.right))
        if self.equal_in is None:
            return Pairs.of(left, right)
        values = job.records.values[:, self.equal_in]
        kept = values[left] == values[right]
        return Pairs.of(left[kept], right[kept])


def table(*rows):
    return pl.DataFrame(rows, dict.fromkeys(["id", *WORTH], pl.String), orient="row")


def pairs(*rows):
    return pl.DataFrame(rows, ["left_id", "right_id", "label"][: len(rows[0])], orient="row")


KNOWN = {"columns": list(WORTH), "matcher": Additive(), "blocker": AllPairs(), "threshold": 0.5}
LEFT = table(
    ("a1", "Harbour", "Leith", "baker"),
    ("a2", "Quill", "Perth", "printer"),
    ("a3", None, None, None),
    ("a4", "Solo", None, None),
)
RIGHT = table(
    ("b1", "Harbour", "Leith", "grocer"),
    ("b2", "Harbour", "Oban", "grocer"),
    ("b3", "Quill", "Wick", "printer"),
    ("b4", "Solo", "Ayr", "smith"),
)


def link(left=LEFT, **options):
    return matchwell.link(left, RIGHT, **KNOWN | {"cardinality": "1:1"} | options)


def test_effects_are_the_terms_of_an_additive_matcher():
    found = {each.column: each for each in link().explain("a1", "b1").contributions}

    effects = {name: each.log_odds for name, each in found.items()}
    assert effects == pytest.approx({"name": 3, "city": 1.5, "trade": -1})
    assert found["city"].if_blank == pytest.approx(expit(2), abs=1e-5)
    assert found["trade"].if_equal == pytest.approx(expit(5.5), abs=1e-5)
    assert found["name"].if_equal is None


def test_a_rows_only_column_is_measured_from_even_odds():
    name = link().explain("a4", "b4").contributions[0]

    assert (name.log_odds, name.if_blank) == (pytest.approx(3, abs=1e-4), None)


def test_a_match_lists_the_rival_that_it_beat():
    found = link().explain("a1", "b1")

    assert (found.match, found.cause) == (True, "score")
    rival = found.rivals[0]
    assert (rival.against, rival.id, rival.match) == ("left", "b2", False)
    assert (rival.text, rival.score) == ("Harbour · Oban · grocer", pytest.approx(expit(0.5)))


def test_a_pair_over_the_threshold_names_the_link_that_it_lost_to():
    found = link().explain("a1", "b2")

    assert (found.match, found.cause) == (False, "cardinality")
    assert "a1 matched b1" in found.reason
    assert (found.rivals[0].id, found.rivals[0].match) == ("b1", True)


@pytest.mark.parametrize(
    ("options", "ids", "match", "cause", "log_odds"),
    [
        ({}, ("a2", "b1"), False, "score", -5.5),
        ({}, ("a3", "b1"), False, "blank", -np.inf),
        ({"blocker": AllPairs(equal_in=1)}, ("a2", "b3"), False, "blocking", 2.5),
        ({"pairs": pairs(("a1", "b1")), "blocker": None}, ("a2", "b3"), False, "not given", 2.5),
        ({"pairs": pairs(("a2", "b1")), "blocker": None}, ("a2", "b1"), False, "score", -5.5),
        ({"labels": pairs(("a1", "b1", 0))}, ("a1", "b1"), False, "label", 3.5),
        ({"labels": pairs(("a2", "b1", 1))}, ("a2", "b1"), True, "label", -5.5),
    ],
)
def test_says_what_decided_a_link_and_what_the_model_thinks(options, ids, match, cause, log_odds):
    found = link(**options).explain(*ids)

    assert (found.match, found.cause) == (match, cause)
    assert found.score == pytest.approx(expit(log_odds), abs=1e-5)


def test_under_a_rule_the_advice_is_not_to_raise_k():
    reason = link(blocker=None, rule="city").explain("a2", "b3").reason

    assert reason.endswith("Add a --rule that keeps it, or add --blocker topk.")


def test_the_copy_of_a_row_loses_to_that_row():
    result = link(pl.concat([LEFT, table(("a5", "Quill", "Perth", "printer"))]))

    lost, won = sorted((result.explain(id, "b3") for id in ("a2", "a5")), key=lambda e: e.match)
    assert (lost.cause, won.match) == ("cardinality", True)
    assert f"{won.left_id} matched b3" in lost.reason


CHAIN = table(
    ("p", "Harbour", None, None),
    ("q", "Harbour", "Leith", None),
    ("r", None, "Leith", "baker"),
    ("s", None, None, "baker"),
    ("t", None, None, "baker"),
)


def test_rows_joined_only_through_others_name_the_chain():
    labels = pairs(("p", "q", 1), ("q", "r", 1), ("r", "s", 1))
    result = matchwell.dedupe(CHAIN, labels=labels, **KNOWN | {"threshold": 0.6})

    found = result.explain("p", "s")
    assert (found.match, found.cause, found.through) == (True, "cluster", ("q", "r"))
    assert result.explain("s", "p").through == ("r", "q")
    assert result.explain("s", "t").cause == "identical"
    assert result.explain("t", "r").cause == "label"


def test_a_likely_pair_can_be_parted_by_its_clusters():
    result = matchwell.dedupe(CHAIN, labels=pairs(("p", "q", 1), ("p", "r", 0)), **KNOWN)

    found = result.explain("q", "r")
    assert (found.match, found.cause) == (False, "cluster")
    assert found.score == pytest.approx(expit(1.5))


def test_ids_are_checked_and_may_be_row_numbers():
    result = matchwell.dedupe(CHAIN.drop("id"), **KNOWN)

    assert result.explain(0, 1).right_id == "1"
    with pytest.raises(matchwell.InputError, match=r"no id 'p'.*row numbers"):
        result.explain("p", 1)
    with pytest.raises(matchwell.InputError, match="two different rows"):
        result.explain(1, 1)


@pytest.mark.parametrize("partner", ["B543", "B564"])
def test_the_default_matchers_effects_are_those_of_really_emptying_the_cells(partner):
    left, right = (pl.read_csv(EXAMPLE / f"{s}.csv", infer_schema=False) for s in ("left", "right"))
    result = matchwell.link(left, right)
    found = result.explain("A101", partner)
    kept = matchwell.block(left, right).select("left_id", "right_id")

    def emptied(frame, id, column):
        return frame.with_columns(pl.when(pl.col("id") != id).then(column))

    for field, contribution in zip(result.model.schema.fields, found.contributions, strict=True):
        if "title" in field.left:
            continue  # Without it the rows get other rivals, which an explanation holds fixed.
        tables = emptied(left, "A101", field.left[0]), emptied(right, partner, field.right[0])
        again = matchwell.link(*tables, model=result.model, pairs=kept).explain("A101", partner)
        change = logit(found.score) - logit(again.score)
        assert contribution.log_odds == pytest.approx(change, abs=0.3)


@pytest.mark.parametrize(
    ("text", "other", "marked"),
    [
        ("QN-450 Sound Bar", "soundbar qn450", []),
        ("Zoë MÜLLER", "muller, zoe", []),
        ("QN-450 black", "QN-650 black", ["450"]),
        ("129.99", "124.99", ["129.99"]),
        ("Katherine Smith", "Catherine Smith", ["K"]),
        ("big red van", "van", ["big red"]),
        ("東京都港区", "東京都北区", ["港"]),
        ("--", "x", []),
    ],
)
def test_marks_only_what_the_other_text_lacks(text, other, marked):
    spans = mark(text, other)

    assert "".join(span.text for span in spans) == text
    assert [span.text for span in spans if span.differs] == marked


def test_a_missing_value_is_no_difference_and_unused_columns_come_last():
    left = LEFT.with_columns(note=pl.lit("called twice"))

    lines = side_by_side(link(left).scored.task, 3, 3)

    assert [line.name for line in lines] == [*WORTH, "note"]
    assert not any(span.differs for line in lines for span in (*line.left, *line.right))


def test_records_stay_text_in_a_terminal_and_a_notebook():
    left = table(("a1", "[red]Harbour\x1b[2J", "<b>Leith</b>", "baker"))

    found = link(left).explain("a1", "b1")

    assert "[red]Harbour" in str(found)
    assert "\x1b" not in str(found)
    assert "&lt;" in found._repr_html_()
    assert "<b>Leith" not in found._repr_html_()


def test_the_command_prints_what_the_api_gives():
    tables = EXAMPLE / "left.csv", EXAMPLE / "right.csv"
    command = [sys.executable, "-m", "matchwell", "explain", *tables, "--pair", "A101", "B543"]

    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert printed == f"{matchwell.link(*tables).explain('A101', 'B543')}\n"
