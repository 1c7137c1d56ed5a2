import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import matchwell
from benchmarks.generators import generated_job
from matchwell.api.debugging import debug
from matchwell.api.verifying import start_verifying
from matchwell.assisting.debugger.verifier import ROUND, Verifier
from matchwell.errors import InputError
from matchwell.similarity.pairs import Pairs

IDS = ["left_id", "right_id"]
CITIES = ["Austin", "Boston", "Chicago", "Denver", "New York", "Seattle"]


def words(rng, count):
    return ["".join(word) for word in rng.choice(list("abcdefghiklmnoprstuvw"), (count, 7))]


@pytest.fixture(scope="module")
def shops():
    """Row i matches row i. Blocking on city loses the first 45 of the 150 matches."""
    rng = np.random.default_rng(0)
    left = pl.DataFrame(
        {
            "id": [f"a{row}" for row in range(150)],
            "name": [" ".join(words(rng, 3)) for _ in range(150)],
            "street": [" ".join(words(rng, 2)) for _ in range(150)],
            "city": ["New York"] * 15 + [CITIES[row % 6] for row in range(135)],
        }
    )
    right = left.with_columns(
        id=pl.col("id").str.replace("a", "b"),
        city=pl.Series(["NY"] * 15 + [None] * 30 + left["city"][45:].to_list()),
    )
    return left, right


def same_city(left, right):
    return left.join(right, on="city").select(left_id="id", right_id="id_right")


def is_match(pairs):
    return pairs["left_id"].str.slice(1) == pairs["right_id"].str.slice(1)


@pytest.fixture(scope="module")
def result(shops):
    return debug(*shops, pairs=same_city(*shops), top=60)


def test_lost_matches_come_first_and_kept_pairs_never(shops, result):
    found = result.suspects

    assert found.columns[:4] == [*IDS, "score", "cause"]
    assert is_match(found).to_list() == [True] * 45 + [False] * 15
    assert found["score"].is_sorted(descending=True)
    assert found.join(same_city(*shops), on=IDS).is_empty()


def test_causes_are_grouped_with_counts(result):
    assert result.causes.select("count", "example").rows() == [
        (30, "city missing on the right"),
        (15, "city: New York against NY"),
    ]
    assert "30 city missing on the right" in result.summary


def test_proposals_do_what_they_say(shops, result):
    assert {shlex.split(p.options)[0] for p in result.proposals} == {"--rule", "--blocker"}
    for proposal in result.proposals:
        option, *_, value = shlex.split(proposal.options)
        given = {"rule": value} if option == "--rule" else {"k": int(value)}
        added = matchwell.block(*shops, **given).join(same_city(*shops), on=IDS, how="anti")

        assert (proposal.recovered, proposal.added) == (is_match(added).sum(), len(added))
        assert proposal.recovered == proposal.lost == 45


def test_proposals_for_a_pairs_file_say_how_to_act_on_them(result):
    assert "add its pairs to yours" in result.summary


@pytest.mark.parametrize(
    "own", [{"k": 1}, {"rule": "city"}, {"rule": "city", "blocker": "topk", "k": 1}]
)
def test_a_proposals_options_give_the_union_that_it_counts(shops, own):
    table = pl.concat(
        shops[0]
        .head(40)
        .with_columns(id=pl.col("id") + copy, city=pl.lit(copy), street=pl.col("street") + copy)
        for copy in "uvwxyz"
    )
    proposals = debug(table, **own).proposals

    assert len(proposals) == 2
    for proposal in proposals:
        words, given = shlex.split(proposal.options), {"--blocker": [], "--rule": [], "--k": []}
        for option, value in zip(words[::2], words[1::2], strict=True):
            given[option].append(value)
        k = int(*given["--k"]) or None
        union = matchwell.block(table, blocker=given["--blocker"], rule=given["--rule"], k=k)

        assert len(union) == len(matchwell.block(table, **own)) + proposal.added
        assert len(union) == len(matchwell.block(table, blocker=proposal.blockers))


@pytest.mark.parametrize(
    ("rule", "cause"), [("id OR prefix(name, 3)", "name"), ("id", "the rule fails")]
)
def test_only_a_column_that_the_rule_reads_is_blamed(shops, rule, cause, tmp_path):
    tables = shops[0], shops[1].with_columns(name="x" + pl.col("name"))
    session = start_verifying(*tables, rule=rule, labels=tmp_path / "labels.csv")

    assert debug(*tables, rule=rule).suspects["cause"].str.starts_with(cause).all()
    assert session.cause(session.next()).startswith(cause)


def test_a_rule_and_magellans_file_give_the_same_suspects(shops, result):
    magellan = same_city(*shops).rename({"left_id": "ltable_id", "right_id": "rtable_id"})

    assert debug(*shops, rule="city", top=60).table.equals(result.table)
    assert debug(*shops, pairs=magellan.with_row_index("_id"), top=60).table.equals(result.table)


def test_row_order_and_threads_change_nothing(shops, result):
    shuffled = [table.sample(fraction=1, shuffle=True, seed=1) for table in shops]

    assert debug(*shuffled, rule="city", top=60, threads=1).table.equals(result.table)


def test_the_blocked_column_is_blamed_when_others_differ_more(shops):
    left, right = shops
    right = right.with_columns(street=pl.when(pl.int_range(150) % 2 == 0).then("street"))

    causes = debug(left, right, pairs=same_city(left, right), top=45).suspects["cause"]

    assert causes.str.starts_with("city").all()


def test_labels_stand(shops):
    labels = pl.DataFrame({"left_id": ["a0", "a60"], "right_id": ["b0", "b1"], "label": [0, 1]})

    found = debug(*shops, rule="city", labels=labels, top=5000).suspects

    assert found.row(0)[:3] == ("a60", "b1", 1.0)
    assert ("a0", "b0") not in found.select(IDS).rows()


def test_rows_that_another_tool_told_apart_by_case_are_lost(shops):
    left, right = shops[0], shops[0].with_columns(id=pl.col("id").str.replace("a", "b"))
    shouted = right.head(1).with_columns(id=pl.lit("c0"), city=pl.col("city").str.to_uppercase())
    right = pl.concat([right, shouted])

    result = debug(left, right, pairs=same_city(left, right))

    assert result.suspects.select(IDS).row(0) == ("a0", "c0")
    assert result.causes.rows() == [
        ("city differs only in case, punctuation or format", 1, "city: New York against NEW YORK")
    ]


def test_one_table_with_pairs_in_either_order_and_identical_rows(shops):
    table = pl.concat(shops)
    kept = same_city(table, table).filter(pl.col("left_id") > pl.col("right_id"))
    kept = kept.filter((pl.col("left_id") != "b99") | (pl.col("right_id") != "a99"))

    result = debug(table, pairs=kept, top=46)

    assert result.suspects.row(0)[:4] == ("a99", "b99", 1.0, "no compared column differs")
    assert is_match(result.suspects).all()
    assert result.causes.row(0)[:2] == ("city missing in one row", 30)


def test_pandas_in_pandas_out(shops):
    result = debug(*(table.to_pandas() for table in shops), rule="city")

    assert isinstance(result.suspects, pd.DataFrame)
    assert result.causes["count"].tolist() == [30, 15]


def test_verify_asks_in_rounds_and_stops_after_two_without_a_match(shops):
    asked = []

    def ask(pairs):
        asked.append(pairs)
        return is_match(pairs)

    begun = debug(*shops, rule="city AND first_word(name)", top=5000).verify(ask, rounds=1)
    verified = begun.verify(ask)

    assert [len(pairs) for pairs in asked] == [ROUND] * 5
    assert verified.verifier.found_by_round == [20, 20, 5, 0, 0]
    assert not pl.concat(asked).select(IDS).is_duplicated().any()
    assert verified.suspects.join(pl.concat(asked), on=IDS)["score"].to_list() == [1] * 45


@pytest.mark.parametrize("method", ["guided", "forest"])
def test_answers_teach_what_the_scores_cannot_know(method):
    # The user counts shops with one owner as the same, which nothing but the answers reveals.
    rng = np.random.default_rng(1)
    left, right = ({"name": words(rng, 400), "owner": words(rng, 400)} for _ in range(2))
    right["owner"][:60] = left["owner"][:60]
    right["name"][60:] = left["name"][60:]
    right["name"][:3] = left["name"][:3]
    suspects = debug(*map(pl.DataFrame, (left, right)), pairs=no_pairs(), prior="none").found
    owner = suspects.task.job.records.values[:, 1]
    verifier = Verifier(suspects, method)

    found = verifier.run(lambda pairs: owner[pairs.left] == owner[pairs.right], most_rounds=6)

    assert len(found) == 60


@pytest.mark.parametrize("method", ["guided", "forest", "weighted_median"])
def test_a_round_can_be_answered_piecemeal_skipped_and_corrected(result, method):
    verifier = Verifier(result.found, method)
    first = verifier.next_round()

    verifier.answer(first[:2], [False, False])
    verifier.answer(first[:1], [True])
    assert verifier.next_round().keys.tolist() == first[2:].keys.tolist()
    verifier.skip(first[2:])

    assert (verifier.found_by_round, len(verifier.labels)) == ([1], 2)
    assert len(Pairs.union([first, verifier.next_round()])) == 2 * ROUND
    assert verifier.cause(first.left[0], first.right[0]).startswith("city")


def no_pairs():
    return pl.DataFrame(schema=dict.fromkeys(IDS, pl.String))


@pytest.mark.parametrize(
    ("left", "right", "suspects"),
    [
        (["acme corp"], ["acme corp"], 1),
        (["17", "230"], ["17"], 1),
        (["acme corp", None], ["zuzu", None], 0),
        (["acme corp"], None, 0),
        (["acme corp"], [], 0),
        ([None, None], None, 0),
        (["acme corp"], [None], 0),
    ],
)
def test_tiny_tables(left, right, suspects):
    tables = [
        pl.DataFrame({"name": t}, {"name": pl.String}) for t in (left, right) if t is not None
    ]

    result = debug(*tables, pairs=no_pairs())
    verified = result.verify(lambda pairs: [False] * len(pairs))

    assert len(result.suspects) == suspects
    assert f"the best {suspects} dropped" in result.summary
    assert verified.suspects.is_empty()
    assert verified.verifier.finished


@pytest.mark.parametrize("seed", range(6))
def test_generated_jobs_of_any_shape(seed):
    job = generated_job(seed, rows=120)

    result = debug(job.left, job.right, k=1, measure=("cosine", "dice", "overlap")[seed % 3])

    assert result.suspects["cause"].null_count() == 0
    assert result.suspects.join(matchwell.block(job.left, job.right, k=1), on=IDS).is_empty()
    assert all(0 < proposal.recovered <= proposal.lost for proposal in result.proposals)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say which blocker"),
        ({"rule": "city", "pairs": no_pairs()}, "in one way"),
        ({"rule": "city", "top": 0}, "top is 0"),
        ({"rule": "city", "measure": "edit"}, "Choose from: jaccard"),
        ({"pairs": pl.DataFrame({"left_id": ["zz"], "right_id": ["b1"]})}, "'zz'"),
    ],
)
def test_bad_options_name_the_fix(shops, options, message):
    with pytest.raises(InputError, match=message):
        debug(*shops, **options)


@pytest.mark.parametrize("answers", [[True], ["no"] * ROUND, [None] * ROUND])
def test_answers_must_be_one_boolean_a_pair(shops, answers):
    with pytest.raises(InputError, match="one True or False for each row"):
        debug(*shops, rule="city").verify(lambda pairs: answers)


def test_command_line(shops, result, tmp_path):
    for name, table in zip("abc", (*shops, same_city(*shops)), strict=True):
        table.write_csv(tmp_path / f"{name}.csv")
    command = "-m matchwell debug a.csv b.csv --pairs c.csv --top 7 -o out.csv"

    run = subprocess.run([sys.executable, *command.split()], cwd=tmp_path, capture_output=True)

    assert (run.returncode, run.stdout) == (0, b"")
    assert pl.read_csv(tmp_path / "out.csv").select(IDS).equals(result.table.select(IDS).head(7))
    assert b"30 city missing on the right" in run.stderr
