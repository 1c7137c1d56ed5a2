"""How Splink is set up for each set.

historical-50k, febrl3 and febrl4 take the blocking rules and comparisons of Splink's own demos, and
the generated people are set up in the same manner. The settings for free text are ours.
Thresholds were picked with the gold in view, which favours Splink.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import splink.comparison_level_library as levels
import splink.comparison_library as compare
from splink import block_on


@dataclass(frozen=True)
class Recipe:
    columns: list[str]
    """For each table, the SQL that selects what Splink needs of it."""
    comparisons: list[Any]
    blocking: list[Any]
    sure_rules: list[Any]
    """Rules that find nearly only matches; with `sure_recall` they give the rate of matches."""
    sure_recall: float
    training_rules: list[Any]
    threshold: float
    random_pairs: float = 1e6
    preparation: str | None = None
    """A query that adds derived columns to the view `records`."""


def _keys(*rules: str) -> list[Any]:
    """Blocking rules, each written as expressions joined by ` & `."""
    return [block_on(*rule.split(" & ")) for rule in rules]


def _by_frequency(comparison: Any) -> Any:
    return comparison.configure(term_frequency_adjustments=True)


def _exact(column: str) -> Any:
    return _by_frequency(compare.ExactMatch(column))


def _full_name() -> Any:
    return compare.ForenameSurnameComparison(
        "first_name", "surname", forename_surname_concat_col_name="both_names"
    )


NAME_COLUMNS = "first_name, surname, first_name || ' ' || surname as both_names"


def historical() -> Recipe:
    return Recipe(
        columns=[f"{NAME_COLUMNS}, dob, postcode_fake as postcode, birth_place, occupation"],
        comparisons=[
            _full_name(),
            compare.DateOfBirthComparison("dob", input_is_string=True),
            compare.PostcodeComparison("postcode"),
            _exact("birth_place"),
            _exact("occupation"),
        ],
        blocking=_keys(
            "substr(first_name, 1, 3) & substr(surname, 1, 4)",
            "surname & dob",
            "first_name & dob",
            "postcode & first_name",
            "postcode & surname",
            "dob & birth_place",
            *(f"substr(postcode, 1, 3) & {key}" for key in ("dob", "first_name", "surname")),
            "substr(first_name, 1, 2) & substr(surname, 1, 2) & substr(dob, 1, 4)",
        ),
        sure_rules=_keys(
            "first_name & surname & dob",
            "substr(first_name, 1, 2) & surname & substr(postcode, 1, 2)",
            "dob & postcode",
        ),
        sure_recall=0.6,
        training_rules=_keys("first_name & surname", "dob"),
        threshold=0.95,
    )


def people() -> Recipe:
    """Every rule is narrow enough for a million rows.

    The city is left out and the e-mail address is compared strictly, because they repeat the
    postcode and the name, and evidence counted twice joins the members of a household.
    """
    return Recipe(
        columns=[f"{NAME_COLUMNS}, dob, city, postcode, email"],
        comparisons=[
            _full_name(),
            compare.DateOfBirthComparison("dob", input_is_string=True),
            compare.PostcodeComparison("postcode"),
            compare.LevenshteinAtThresholds("email", [2]),
        ],
        blocking=_keys(
            "email", "postcode", "surname & dob", "first_name & dob", "first_name & surname & city"
        ),
        sure_rules=_keys("email", "first_name & surname & dob"),
        sure_recall=0.8,
        training_rules=_keys("first_name & surname & dob", "email"),
        threshold=0.95,
    )


FEBRL_COLUMNS = "given_name, surname, date_of_birth, soc_sec_id, street_number, postcode"
FEBRL_SWAPPED_NAMES = "l.given_name = r.surname and l.surname = r.given_name"


def _febrl_comparisons(id_distances: list[int], postcode: Any) -> list[Any]:
    return [
        compare.NameComparison("given_name"),
        compare.NameComparison("surname"),
        compare.DateOfBirthComparison(
            "date_of_birth", input_is_string=True, datetime_format="%Y%m%d"
        ),
        compare.DamerauLevenshteinAtThresholds("soc_sec_id", id_distances),
        _exact("street_number"),
        postcode,
    ]


def febrl3() -> Recipe:
    return Recipe(
        columns=[FEBRL_COLUMNS],
        comparisons=_febrl_comparisons([2], _exact("postcode")),
        blocking=_keys("soc_sec_id", "given_name", "surname", "date_of_birth", "postcode"),
        sure_rules=[
            *_keys("soc_sec_id", "given_name & surname & date_of_birth"),
            f"{FEBRL_SWAPPED_NAMES} and l.date_of_birth = r.date_of_birth",
        ],
        sure_recall=0.9,
        training_rules=_keys("date_of_birth", "postcode"),
        threshold=0.5,
    )


def febrl4() -> Recipe:
    postcode = _by_frequency(compare.DamerauLevenshteinAtThresholds("postcode", [1, 2]))
    return Recipe(
        columns=[f"{FEBRL_COLUMNS}, state, address_1"] * 2,
        comparisons=_febrl_comparisons([1, 2], postcode),
        blocking=[
            FEBRL_SWAPPED_NAMES,
            *_keys("given_name & surname", "date_of_birth", "soc_sec_id", "postcode"),
            *_keys("state & address_1", "street_number & address_1"),
        ],
        sure_rules=_keys("soc_sec_id", "given_name & surname & date_of_birth"),
        sure_recall=0.8,
        training_rules=_keys("date_of_birth", "postcode"),
        threshold=0.2,
    )


def _words(text: str) -> str:
    """SQL for the distinct words of a text; a model code stays one word."""
    joined = f"regexp_replace(lower(strip_accents({text})), '(\\w)[-/](\\w)', '\\1\\2', 'g')"
    return f"list_distinct(regexp_extract_all({joined}, '[\\pL\\d]+'))"


# Splink blocks on equal keys, so each record offers its rarest words that another record has too.
RARE_WORDS = """
    with occurrences as (select side, id, unnest(words) as word from records),
    counts as (select word, count(*) as uses from occurrences group by word having uses > 1),
    ranked as (
        select side, id, list(word order by uses, word) as by_rarity
        from occurrences join counts using (word) group by side, id
    )
    select records.*, by_rarity[1:3] as rare, by_rarity[1] as rarest, by_rarity[2] as next_rarest
    from records left join ranked using (side, id)"""


def _graded(name: str, *conditions: str) -> Any:
    return compare.CustomComparison(
        [levels.NullLevel(name), *map(levels.CustomLevel, conditions), levels.ElseLevel()], name
    )


def _overlap(column: str, *cosines: float) -> Any:
    left, right = f"{column}_l", f"{column}_r"
    cosine = f"len(list_intersect({left}, {right})) / sqrt(len({left}) * len({right}) + 1e-9)"
    return _graded(column, *(f"{cosine} >= {least}" for least in cosines))


def _free_text(columns: list[str], others: list[Any], threshold: float, recall: float) -> Recipe:
    return Recipe(
        columns=columns,
        preparation=RARE_WORDS,
        comparisons=[_overlap("words", 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3), *others],
        blocking=[block_on("rare", arrays_to_explode=["rare"])],
        sure_rules=_keys("rarest & next_rarest"),
        sure_recall=recall,
        training_rules=_keys("rarest"),
        threshold=threshold,
        # Word overlaps are slow: a million pairs would triple the time, and 1e5 lowers F1.
        random_pairs=2e5,
    )


def _products(*titles: str, threshold: float) -> Recipe:
    code = "lambda word: length(word) > 3 and regexp_matches(word, '\\d')"
    columns = [
        f"""{_words(title)} as words,
        nullif(list_filter({_words(title)}, {code}), []) as codes,
        nullif(try_cast(regexp_replace(price, '[^0-9.]', '', 'g') as double), 0) as price"""
        for title in titles
    ]
    price_gap = "abs(price_l - price_r) / greatest(price_l, price_r)"
    others = [
        _overlap("codes", 0.99, 0.1),
        _graded("price", *(f"{price_gap} <= {gap}" for gap in (0.05, 0.2, 0.4))),
    ]
    return _free_text(columns, others, threshold, recall=0.5)


def citations() -> Recipe:
    columns = f"{_words('title')} as words, {_words('authors')} as authors, year"
    others = [_overlap("authors", 0.8, 0.5, 0.2), compare.ExactMatch("year")]
    return _free_text([columns] * 2, others, threshold=0.5, recall=0.9)


def songs() -> Recipe:
    # The sources move the artist and the album into the title, so the three are compared as one.
    text = "replace(concat_ws(' ', title, artist, album), '-', ' ')"
    columns = f"""{_words(text)} as words, try_cast(number as integer) as track,
        right(year, 2) as year"""
    others = [compare.ExactMatch("track"), compare.ExactMatch("year")]
    return _free_text([columns], others, threshold=0.5, recall=0.5)


WALMART_TITLE = "concat_ws(' ', title, brand, modelno)"
RECIPES: dict[str, Callable[[], Recipe]] = {
    "abt-buy-full": lambda: _products("name", "name", threshold=0.001),
    "amazon-google-full": lambda: _products("title", "name", threshold=0.1),
    "dblp-acm-full": citations,
    "febrl3": febrl3,
    "febrl4": febrl4,
    "historical-50k": historical,
    "musicbrainz-20k": songs,
    "people": people,
    "walmart-amazon": lambda: _products(WALMART_TITLE, WALMART_TITLE, threshold=0.5),
}
