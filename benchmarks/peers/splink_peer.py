"""Run Splink on one set: python -m benchmarks.peers.splink_peer NAME LEFT [RIGHT] -o OUT."""

import argparse
import logging
from pathlib import Path
from typing import Any

import duckdb
from splink import DuckDBAPI, Linker, SettingsCreator

from benchmarks.peers import SPLINK_SETS
from benchmarks.peers.splink_settings import RECIPES, Recipe

SIDES = ("left_table", "right_table")


def run(recipe: Recipe, paths: list[Path], output: Path) -> None:
    """Write `left_id, right_id` for two Parquet files and `id, cluster` for one."""
    connection = duckdb.connect()
    tables, database = _load(connection, recipe, paths), DuckDBAPI(connection)
    frames = [database.register(table, dataset_display_name=table) for table in tables]
    linker = trained_linker(recipe, frames)
    scored = linker.inference.predict(threshold_match_probability=recipe.threshold)
    if len(paths) == 1:
        clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(
            scored, recipe.threshold
        )
        result = f"select id, cluster_id::varchar as cluster from {clusters.physical_name}"
    else:
        clusters = linker.clustering.cluster_using_single_best_links(
            scored, list(SIDES), recipe.threshold
        )
        result = f"""
            select l.id as left_id, r.id as right_id
            from {clusters.physical_name} l join {clusters.physical_name} r using (cluster_id)
            where l.source_dataset = '{SIDES[0]}' and r.source_dataset = '{SIDES[1]}'"""
    connection.sql(result).write_parquet(str(output))


def _load(connection: duckdb.DuckDBPyConnection, recipe: Recipe, paths: list[Path]) -> list[str]:
    """Make the tables that Splink reads, and return their names."""
    sides = list(SIDES[: len(paths)])
    selections = []
    for side, path, columns in zip(sides, paths, recipe.columns, strict=True):
        connection.read_parquet(str(path)).create_view(f"{side}_file")
        selections.append(f"select '{side}' as side, id, {columns} from {side}_file")
    connection.execute(f"create view records as {' union all '.join(selections)}")
    # Free text is prepared over both sides at once, as it needs their joint word counts.
    prepared = "records"
    if recipe.preparation:
        prepared = "prepared"
        connection.execute(f"create table prepared as {recipe.preparation}")
    for side in sides:
        connection.execute(
            f"create table {side} as select * exclude (side) from {prepared} where side = '{side}'"
        )
    return sides


def trained_linker(recipe: Recipe, frames: list[Any]) -> Linker:
    settings = SettingsCreator(
        link_type="link_only" if len(frames) == 2 else "dedupe_only",
        unique_id_column_name="id",
        blocking_rules_to_generate_predictions=recipe.blocking,
        comparisons=recipe.comparisons,
        retain_matching_columns=False,
    )
    linker = Linker(frames, settings, log_level=logging.ERROR)
    training = linker.training
    training.estimate_probability_two_random_records_match(recipe.sure_rules, recipe.sure_recall)
    training.estimate_u_using_random_sampling(max_pairs=recipe.random_pairs, seed=1)
    for rule in recipe.training_rules:
        training.estimate_parameters_using_expectation_maximisation(
            rule, estimate_without_term_frequencies=True
        )
    return linker


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", choices=SPLINK_SETS)
    parser.add_argument("tables", type=Path, nargs="+", help="one or two Parquet files")
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    recipe = RECIPES[arguments.settings]()
    if len(arguments.tables) != len(recipe.columns):
        parser.error(f"{arguments.settings} takes {len(recipe.columns)} table(s)")
    run(recipe, arguments.tables, arguments.output)


if __name__ == "__main__":
    main()
