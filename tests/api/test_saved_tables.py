import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import matchwell
from benchmarks.generators.large import people
from matchwell import InputError, SavedTable
from matchwell.engine import planning

PEOPLE = people(6_000, seed=9)
OLD, NEW = PEOPLE.left[:5_700], PEOPLE.left[5_700:]


@pytest.fixture(scope="module")
def result():
    return matchwell.dedupe(OLD)


@pytest.fixture
def saved(result, tmp_path):
    result.save(tmp_path / "table")
    return SavedTable.load(tmp_path / "table")


def cluster_of(saved):
    return dict(saved.clusters.select("id", "cluster").rows())


def labels(*lines):
    return pl.DataFrame(lines, schema=["left_id", "right_id", "label"], orient="row")


def stranger(**cells):
    usual = {"id": "x", "first_name": "Zebedee", "surname": "Quixotry", "dob": "1961-03-04"}
    usual |= {"city": "Ulverby", "postcode": "UL9 9ZZ", "email": "zq771@example.org"}
    return pl.DataFrame([usual | cells], dict.fromkeys(usual | cells, pl.String))


def test_a_saved_table_opens_as_it_was(saved, result):
    assert saved.clusters.equals(result.table)


@pytest.mark.parametrize("planned", [False, True])
def test_many_batches_come_close_to_one_run(planned, tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "LARGE", 2_000 if planned else 10**9)
    first = matchwell.dedupe(PEOPLE.left[:4_000], save_table=tmp_path)
    assert (first.scored.understudy is not None) == planned
    for start in range(4_000, 6_000, 200):
        saved = SavedTable.load(tmp_path)
        before = saved.clusters["cluster"]
        added = saved.add(PEOPLE.left.slice(start, 200))
        saved.save()
        moved = dict(added.merges.rows())
        assert saved.clusters["cluster"][:start].equals(before.replace(moved))
        assert added.clusters.equals(saved.clusters[start:])
    whole = matchwell.evaluate(matchwell.dedupe(PEOPLE.left), PEOPLE.gold).f1
    assert matchwell.evaluate(SavedTable.load(tmp_path).clusters, PEOPLE.gold).f1 > whole - 0.015
    assert len(list(tmp_path.glob("part-*"))) <= 5


def test_the_order_of_a_batch_changes_no_match(saved, result, tmp_path):
    other = result.save(tmp_path / "other")
    saved.add(NEW)
    other.add(NEW.reverse())
    first, second = (
        set(table.clusters.group_by("cluster").agg(pl.col("id").sort().str.join(" "))["id"])
        for table in (saved, other)
    )
    assert first == second


def test_a_row_that_bridges_two_clusters_merges_them(saved):
    saved.add(stranger(id="a", dob=None, city=None, postcode=None, first_name="Z"))
    saved.add(stranger(id="b", email=None, surname="Marrable"))
    before = cluster_of(saved)
    assert before["a"] != before["b"]
    added = saved.add(stranger(id="c"), labels=labels(("c", "a", 1), ("b", "c", 1)))
    assert added.merges.rows() == [(before["b"], before["a"])]
    assert f"{before['b']} into {before['a']}" in added.summary
    later = saved.add(
        stranger(id="d", first_name="Oona", surname="Vyse", dob=None, email=None, postcode=None)
    )
    assert later.clusters["cluster"][0] > before["b"], "a number is never used again"


def test_old_answers_still_hold(tmp_path):
    twins = pl.concat([stranger(id="a"), stranger(id="b", first_name="Zebede")])
    matchwell.dedupe(
        pl.concat([OLD[:900], twins]), labels=labels(("a", "b", 0)), save_table=tmp_path
    )
    saved = SavedTable.load(tmp_path)
    saved.add(pl.concat([stranger(id="c"), stranger(id="d", first_name="Zebede")]))
    cluster = cluster_of(saved)
    assert cluster["a"] == cluster["c"] != cluster["b"] == cluster["d"]


def test_an_answer_parts_identical_rows(saved):
    saved.add(stranger(id="a"))
    saved.add(stranger(id="b"), labels=labels(("a", "b", 0)))
    saved.add(stranger(id="c"))
    cluster = cluster_of(saved)
    assert cluster["a"] != cluster["b"]
    assert cluster["c"] in (cluster["a"], cluster["b"])


def test_refused_batches_change_nothing(saved):
    saved.add(pl.concat([stranger(id="a"), stranger(id="b")]))
    before = saved.clusters
    for batch, given, message in [
        (OLD[:2], None, "already has the id '0'"),
        (NEW.drop("surname"), None, "no column 'surname'"),
        (pl.concat([NEW[:1]] * 2), None, "repeated ids"),
        (NEW[:1], labels(("a", "b", 0)), "to split a saved cluster"),
        (NEW[:1], labels(("a", "nobody", 0)), "'nobody'"),
    ]:
        with pytest.raises(InputError, match=message):
            saved.add(batch, labels=given)
    assert saved.clusters.equals(before)


def test_blank_identical_and_no_rows(saved):
    blank = {name: None for name in OLD.columns if name != "id"}
    copies = pl.concat([stranger(id=f"c{n}") for n in range(300)])
    added = saved.add(pl.concat([stranger(id="a", **blank), stranger(id="b", **blank), copies]))
    assert added.clusters["cluster"].n_unique() == 3
    assert saved.add(OLD.clear()).clusters.is_empty()
    assert saved.lookup({"surname": ""}) == []


def test_rows_are_added_to_an_empty_table(tmp_path):
    saved = matchwell.dedupe(OLD.clear(), save_table=tmp_path) and SavedTable.load(tmp_path)
    with pytest.raises(InputError, match="no column was compared"):
        saved.add(NEW)


def test_a_batch_may_spell_and_type_things_otherwise(tmp_path):
    old = OLD[:1500].with_columns(
        pl.col("id").cast(pl.Int64), pl.col("dob").str.to_date().dt.to_string("%m/%d/%Y")
    )
    saved = matchwell.dedupe(old).save(tmp_path)
    row = old.filter(pl.col("dob").str.contains("^0[1-3]/0[4-9]")).drop_nulls()[:1]
    batch = row.with_columns(id=pl.lit("007"), note=pl.lit("new")).rename({"surname": "SURNAME "})
    added = saved.add(pd.DataFrame(batch.to_dict(as_series=False), index=[41]))
    assert added.clusters.index.tolist() == [41]
    saved.save()
    rows = SavedTable.load(tmp_path).clusters
    assert rows.columns == [*old.columns, "note", "cluster"]
    assert rows["id"][-1] == "007"
    assert rows["cluster"][-1] == cluster_of(saved)[str(row["id"][0])]
    # One date cannot show that its month comes first; the saved table does.
    assert saved.lookup(row.drop("id").row(0, named=True))[0].score == 1


def test_a_table_without_ids_counts_its_rows_on(tmp_path):
    saved = matchwell.dedupe(OLD[:500].drop("id")).save(tmp_path)
    added = saved.add(stranger().drop("id"), labels=labels((500, 3, 1)))
    assert added.clusters["cluster"][0] == saved.clusters["cluster"][3]
    saved.add(NEW.drop("id"))
    with pytest.raises(InputError, match="added before"):
        saved.add(NEW.drop("id"))


def test_lookup_finds_what_adding_would(saved):
    queries, before = NEW[:60], saved.clusters
    found = [saved.lookup(record) for record in queries.to_dicts()]
    together = saved.lookup_all(queries)
    assert saved.clusters.equals(before)
    best = [matches[0].cluster if matches else None for matches in found]
    assert np.mean(np.array(best) == np.array(together["cluster"].to_list())) > 0.95
    joined = [c if c <= before["cluster"].max() else None for c in saved.add(queries).of_row]
    assert np.mean(np.array(best) == np.array(joined)) > 0.95
    assert 15 < sum(map(bool, found)) < 55
    match = next(matches[0] for matches in found if matches)
    assert match.row == OLD.row(int(match.row["id"]), named=True)
    assert together.columns[: len(NEW.columns) + 3] == [
        *NEW.columns,
        "cluster",
        "score",
        "match_id",
    ]


def test_some_of_the_columns_are_enough_to_look_up(saved):
    wanted = OLD.drop_nulls()[:20]
    found = saved.lookup_all(wanted.select("first_name", "surname", "dob"), threshold=0)
    assert found["match_surname"].eq(wanted["surname"]).mean() >= 0.9
    with pytest.raises(InputError, match="The saved table compares"):
        saved.lookup_all(wanted.select("id"))


def test_lookup_names_a_wrong_column(saved):
    with pytest.raises(InputError, match="Did you mean 'surname'"):
        saved.lookup({"surnme": "Smith"})


def test_a_stale_copy_cannot_undo_a_later_batch(saved, tmp_path):
    other = SavedTable.load(tmp_path / "table")
    other.add(NEW[:5])
    other.save()
    saved.add(NEW[5:9])
    with pytest.raises(InputError, match="changed after it was opened"):
        saved.save()
    assert len(SavedTable.load(tmp_path / "table")) == len(OLD) + 5


@pytest.mark.parametrize("name", ["vectors-terms.npy", "rows.arrow", "model.json"])
def test_damage_is_refused(saved, tmp_path, name):
    (file,) = (tmp_path / "table").glob(f"*/{name}")
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 0xFF
    file.unlink()
    file.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        SavedTable.load(tmp_path / "table")


def test_a_kill_while_saving_leaves_the_old_table(saved, tmp_path):
    NEW.write_parquet(tmp_path / "new.parquet")
    script = (
        "import os, sys, matchwell, matchwell.storage as storage\n"
        "saved = matchwell.SavedTable.load(sys.argv[1]); saved.add(sys.argv[2])\n"
        "storage.save = lambda *given: os.kill(os.getpid(), 9)\n"
        "saved.save()"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "table", tmp_path / "new.parquet"]
    )
    assert run.returncode == -9
    assert len(list((tmp_path / "table").glob("part-*"))) == 3
    again = SavedTable.load(tmp_path / "table")
    assert again.clusters.equals(saved.clusters)
    again.save()
    assert len(list((tmp_path / "table").glob("part-*"))) == 2


def test_the_command_line_adds_and_looks_up(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "matchwell", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    OLD[:1000].write_csv(tmp_path / "old.csv")
    NEW.write_csv(tmp_path / "new.csv", separator=";")
    assert run("dedupe", "old.csv", "-o", "clusters.csv", "--save-table", "t").returncode == 0
    assert run("lookup", "t", "new.csv", "-o", "found.csv").returncode == 0
    assert run("add", "t", "new.csv", "-o", "no/such/folder.csv").returncode == 2
    added = run("add", "t", "new.csv", "-o", "out.csv", "--all", "all.csv", "--merges", "m.csv")
    assert "300 rows" in added.stderr
    found, out, every = (pl.read_csv(tmp_path / f"{n}.csv") for n in ("found", "out", "all"))
    assert every[1000:].equals(out)
    assert (found["cluster"] == out["cluster"]).mean() > 0.95
    assert (tmp_path / "m.csv").read_text().startswith("old_cluster,cluster")
    assert "already has the id" in run("add", "t", "new.csv").stderr


def test_a_table_of_format_version_1_opens():
    saved = SavedTable.load(Path(__file__).parents[1] / "saved_tables" / "v1")
    table = people(80, seed=1).left
    assert saved.clusters.drop("cluster").equals(table[:70])
    assert saved.lookup(table.row(3, named=True))[0].row["id"] == "3"
    saved.add(table[70:])
    assert matchwell.evaluate(saved.clusters, people(80, seed=1).gold).f1 > 0.9
