import html
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import matchwell
from benchmarks.generators import people
from benchmarks.generators.large import people as many_people
from matchwell.api.report import doubts, plots
from matchwell.engine import planning
from matchwell.tables.reading import read_table

EXAMPLE = Path(matchwell.__file__).parent / "example"
TABLES, GOLD = (EXAMPLE / "left.csv", EXAMPLE / "right.csv"), EXAMPLE / "matches.csv"


@pytest.fixture(scope="module")
def linked():
    return matchwell.link(*TABLES)


def written(result, folder, gold=None):
    result.report(folder / "report.html", gold=gold)
    return (folder / "report.html").read_text(encoding="utf-8")


def test_the_report_has_every_part_and_refers_to_nothing_outside(linked, tmp_path):
    page = written(linked, tmp_path, GOLD)

    assert re.findall("<h[23]>(.*?)<", page) == [
        *("Scores", "Cluster sizes", "Against the gold", "Precision and recall"),
        *("Recall against candidates", "Columns", "The most doubtful matches"),
        "Likely lost matches",
    ]
    assert f"<dt>F1</dt><dd>{matchwell.evaluate(linked, GOLD).f1:.1%}" in page
    assert not re.search(r"<script|<link|src=|href=|url\(|@import", page)
    assert "Against the gold" not in written(linked, tmp_path)


def test_the_command_writes_the_same_report(linked, tmp_path):
    options = "--report", tmp_path / "own.html", "--gold", GOLD
    command = [sys.executable, "-m", "matchwell", "link", *TABLES, *options]

    subprocess.run(command, capture_output=True, check=True)

    assert (tmp_path / "own.html").read_text(encoding="utf-8") == written(linked, tmp_path, GOLD)


def test_histograms_count_every_candidate_and_every_row(linked):
    bars = plots.score_histogram(linked.scored).bars

    assert sum(int(bar.tip.split()[0]) for bar in bars) == len(matchwell.block(*TABLES))
    assert plots.cluster_sizes(linked).sum() == sum(len(pl.read_csv(path)) for path in TABLES)


def test_a_point_of_the_precision_recall_curve_is_what_its_threshold_gives(linked):
    chart = plots.against(linked, read_table(GOLD)).by_threshold

    strict = matchwell.evaluate(matchwell.link(*TABLES, threshold=0.99), GOLD)
    figures = f"precision {strict.precision:.1%}, recall {strict.recall:.1%}"
    assert chart.points[-1].tip == f"Threshold 0.99: {figures}"


def test_the_recall_curve_of_one_table_ends_at_the_recall_of_block():
    job = people(400)
    result = matchwell.dedupe(job.left, k=1)

    steps = plots.candidate_recall(result.scored, read_table(job.gold))

    blocked = matchwell.evaluate(matchwell.block(job.left, k=1), job.gold)
    assert steps[-1] == (blocked.found, pytest.approx(blocked.recall))


def test_doubtful_matches_are_the_lowest_scoring(linked):
    shown = doubts.doubtful_matches(linked.explainer)

    lowest = linked.table["score"].sort().head(doubts.SHOWN).to_list()
    assert [each.score for each in shown] == pytest.approx(lowest, abs=1e-4)
    assert all(each.match for each in shown)


def test_doubtful_duplicates_are_in_one_cluster_and_come_weakest_first():
    shown = doubts.doubtful_matches(matchwell.dedupe(people(400).left).explainer)

    assert [each.match for each in shown] == [True] * doubts.SHOWN
    assert [each.score for each in shown] == sorted(each.score for each in shown)


def test_lost_matches_are_those_that_a_poor_blocker_dropped():
    class Forgetful:
        def block(self, job):
            kept = matchwell.TopK().block(job)
            return kept[kept.left % 2 == 0]

    lost = doubts.lost_matches(matchwell.link(*TABLES, blocker=Forgetful()).explainer)

    assert [each.cause for each in lost] == ["blocking"] * doubts.SHOWN
    assert {(each.left_id, each.right_id) for each in lost} <= set(pl.read_csv(GOLD).rows())


@pytest.mark.parametrize("names", [["Ann"], ["Ann", "Ann"], ["Ann", None, "Zebedee"]])
def test_tiny_tables_have_a_report_and_a_notebook_view(names, tmp_path):
    table = pl.DataFrame({"name": names}, {"name": pl.String})
    gold = pl.DataFrame(schema=dict.fromkeys(("left_id", "right_id"), pl.String))

    for result in (matchwell.dedupe(table), matchwell.link(table, table)):
        assert "nan" not in written(result, tmp_path, gold).lower()
        assert f"of {len(result.table)} rows" in result._repr_html_()


@pytest.mark.parametrize(("name", "fix"), [("left.csv", ".html"), ("no/a.html", "no folder")])
def test_a_bad_path_is_refused(linked, tmp_path, name, fix):
    with pytest.raises(matchwell.InputError, match=fix):
        linked.report(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_bad_gold_leaves_an_earlier_report_whole(linked, tmp_path):
    earlier = written(linked, tmp_path)

    with pytest.raises(matchwell.InputError, match="neither pairs nor clusters"):
        written(linked, tmp_path, TABLES[0])
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == earlier


def test_a_notebook_shows_the_first_matches(linked):
    view = html.unescape(linked._repr_html_())

    assert f"<dt>Matches</dt><dd>{len(linked.table)}</dd>" in view
    assert f"<td>{linked.table[0, 'left_id']}</td><td>{linked.table[0, 'right_id']}</td>" in view


def test_a_planned_job_finds_dropped_matches_without_searching_for_every_row(monkeypatch):
    monkeypatch.setattr(planning, "LARGE", 5_000)
    monkeypatch.setattr("matchwell.blocking.composite._MOST_KEYS", 9)  # So that some are lost.
    job = many_people(12_000, seed=5)
    result, truth = matchwell.dedupe(job.left), dict(job.gold.rows())

    dropped = [each for each in doubts.lost_matches(result.explainer) if each.cause == "blocking"]

    assert result.scored.understudy is not None
    assert "neighbours" not in vars(result.scored.task.job)
    assert sum(truth[each.left_id] == truth[each.right_id] for each in dropped) >= 3
