"""Load benchmark sets from a data folder, and say which family and fold each belongs to."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

# Nothing in matchwell was chosen by looking at these families; they only score the finished method.
SET_ASIDE = ("altosight-usb", "books", "rldata-10k", "wdc", "yellowpages-yelp")
FOLDS = (
    ("abt-buy", "alaska", "beer", "census", "dbpedia-imdb", "febrl"),
    ("ali-clothing", "amazon-google", "autofj", "cddb", "historical-50k", "itunes-amazon"),
    ("census-cis", "mexican-tariffs", "musicbrainz", "shopee", "video-games", "walmart-amazon"),
    ("dblp", "fodors-zagats", "forbes-dbpedia", "foreigners-110k", "nyc-funding", "transactions"),
    SET_ASIDE,
)


@dataclass(frozen=True)
class Dataset:
    """One or two tables of text with an `id` column, and what is known about their matches."""

    name: str
    family: str
    left: pl.DataFrame
    right: pl.DataFrame | None
    gold: pl.DataFrame | None
    """`left_id, right_id` for two tables, `id, cluster` for one; None where it is incomplete."""
    splits: dict[str, pl.DataFrame] | None = None
    """`left_id, right_id, label` under "train", "valid" and "test"."""


def families(folder: Path) -> dict[str, str]:
    """Each set's family, from the table in the folder's README; an unlisted set is its own."""
    found = {path.name: path.name for path in sorted(folder.iterdir()) if path.is_dir()}
    readme = folder / "README.md"
    listing = readme.read_text().partition("## Families")[2] if readme.exists() else ""
    for line in listing.splitlines():
        if line.startswith("| `"):
            family, *members = re.findall(r"`([^`]+)`", line)
            found |= {member: family for member in members if member in found}
    return found


def load(folder: Path, name: str) -> Dataset:
    files = {path.stem: pl.read_parquet(path) for path in (folder / name).glob("*.parquet")}
    return Dataset(
        name=name,
        family=families(folder)[name],
        left=files["left"] if "left" in files else files["records"],
        right=files.get("right"),
        gold=files.get("matches", files.get("clusters")),
        splits={part: files[part] for part in ("train", "valid", "test") if part in files} or None,
    )


def fold_of(family: str) -> int:
    """The fold that leaves a family out. One that is in no fold was seen by no prior."""
    return next((fold for fold, members in enumerate(FOLDS) if family in members), 0)


def held_out_prior(priors: Path, family: str) -> Path:
    """In a folder written by `python -m training`, the prior that has not seen `family`."""
    return priors / f"fold{fold_of(family)}"
