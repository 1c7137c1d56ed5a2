import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from matchwell.blocking.parsing import parse_rule
from matchwell.blocking.protocol import Blocker
from matchwell.blocking.rules import (
    Canopy,
    Cosine,
    Dice,
    Difference,
    Edit,
    EditSimilarity,
    Jaccard,
    Key,
    Overlap,
    Same,
    Suffixes,
    Tokens,
    Window,
    all_of,
    any_of,
)
from matchwell.errors import InputError

FUZZ = settings(max_examples=300, deadline=None, derandomize=True, database=None)

# The dissertation's inequalities say which pairs to drop, so each is turned around here.
TABLE_3_2 = {
    "A-G OL": ("overlap(title) >= 3", Overlap("title", 3)),
    "A-G HASH": ("manuf", Same("manuf")),
    "A-G SIM": ("cosine(title) >= 0.4", Cosine("title", 0.4)),
    "A-G R": (
        "jaccard(title) >= 0.2 OR jaccard(manuf, q=3) >= 0.4",
        Jaccard("title", 0.2) | Jaccard("manuf", 0.4, q=3),
    ),
    "W-A OL": ("overlap(title) >= 3", Overlap("title", 3)),
    "W-A HASH": ("brand", Same("brand")),
    "W-A SIM": ("cosine(title) >= 0.4", Cosine("title", 0.4)),
    "W-A R": (
        "difference(price) <= 20 AND jaccard(title) >= 0.5",
        Difference("price", 20) & Jaccard("title", 0.5),
    ),
    "A-D OL": ("overlap(authors) >= 2", Overlap("authors", 2)),
    "A-D SIM": ("jaccard(title, q=3) >= 0.7", Jaccard("title", 0.7, q=3)),
    "A-D R1": (
        "cosine(title) >= 0.8 OR jaccard(authors, q=3) >= 0.8",
        Cosine("title", 0.8) | Jaccard("authors", 0.8, q=3),
    ),
    "A-D R2": (
        "difference(year) <= 0.5 AND jaccard(title) >= 0.7",
        Difference("year", 0.5) & Jaccard("title", 0.7),
    ),
    "F-Z OL": ("overlap(name) >= 2", Overlap("name", 2)),
    "F-Z HASH": ("city", Same("city")),
    "F-Z SIM": ("jaccard(addr, q=3) >= 0.3", Jaccard("addr", 0.3, q=3)),
    "F-Z R": (
        "(cosine(name) >= 0.5 OR jaccard(type, q=3) >= 0.7) AND jaccard(addr, q=3) >= 0.3",
        (Cosine("name", 0.5) | Jaccard("type", 0.7, q=3)) & Jaccard("addr", 0.3, q=3),
    ),
    "M1 OL": ("overlap(artist_name) >= 2", Overlap("artist_name", 2)),
    "M1 HASH": ("artist_name", Same("artist_name")),
    "M1 SIM": ("cosine(title) >= 0.5", Cosine("title", 0.5)),
    "M1 R": (
        "difference(year) <= 0.5 AND cosine(title) >= 0.7",
        Difference("year", 0.5) & Cosine("title", 0.7),
    ),
    "M2 HASH1": ("artist_name", Same("artist_name")),
    "M2 HASH2": ("release OR artist_name", Same("release") | Same("artist_name")),
    "M2 SIM1": ("cosine(title) >= 0.6", Cosine("title", 0.6)),
    "M2 SIM2": ("cosine(title) >= 0.7", Cosine("title", 0.7)),
    "M2 SIM3": ("cosine(title) >= 0.8", Cosine("title", 0.8)),
}
A, B, C = map(Same, "abc")


@pytest.mark.parametrize("name", TABLE_3_2)
def test_every_blocker_of_table_3_2_can_be_written(name):
    text, rule = TABLE_3_2[name]

    assert parse_rule(text) == rule
    assert isinstance(rule, Blocker)


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("a or b And c", A | (B & C)),
        ("(a || b) && c", (A | B) & C),
        ("a & (b & c)", (A & B) & C),
        ("a == a", A),
        ("'it''s' = `unit price`", Same(Key("it's", "unit price"))),
        ("last_word(a) = last_word(b)", Same(Key("a", "b").last_word())),
        ("EDIT(last_word(a))<2", Edit(Key("a").last_word(), 2, strict=True)),
        ("jaccard(a, 3) >= .5", Jaccard("a", 0.5, q=3)),
        ("canopy(a, tight=0.9, 0.2)", Canopy("a", 0.2, 0.9)),
        ("tokens()", Tokens()),
        ("tokens AND prefix", Same("tokens") & Same("prefix")),
        ("Straße\nOR\t名前", Same("Straße") | Same("名前")),
    ],
)
def test_other_spellings(text, rule):
    assert parse_rule(text) == rule


@pytest.mark.parametrize(
    ("marked", "says"),
    [
        ("^", "Expected a column, but the rule ends"),
        ("a AND ^", "Expected a column"),
        ("unit ^price", "in quotes"),
        ("edit(unit ^price) <= 1", "in quotes"),
        ("a OR ^(b AND c", "never closed"),
        ("a^)", "the end of the rule"),
        ('a OR ^"b', "quote is never closed"),
        ("^NOT a", "cannot be negated"),
        ("^jacard(a) >= 0.4", "Did you mean jaccard"),
        ("jaccard(a) ^< 0.4", "which pairs to keep"),
        ("jaccard(a)^", "Expected >= and a threshold"),
        ("b OR ^jaccard(a) >= 40", "no pair"),
        ("^jaccard(a) >= 0", "every pair"),
        ("^edit(a) <= 1e999", "needs a number"),
        ("^window(a, 2.5)", "whole number"),
        ("jaccard(a, ^b) >= 0.4", "left=right"),
        ("jaccard(a, q=2, ^q=3) >= 0.4", "once each"),
        ("prefix(a^)", "a length"),
        ("price ^<= 20", "Only a measure"),
        ("last_word(a) ^= b", "same form"),
        ("^__import__('os')", "cannot be used here"),
    ],
)
def test_an_error_points_at_its_place(marked, says):
    with pytest.raises(InputError, match=says) as raised:
        parse_rule(marked.replace("^", ""))

    assert str(raised.value).splitlines()[-2:] == [
        "  " + marked.replace("^", ""),
        "  " + " " * marked.index("^") + "^",
    ]


def test_deep_nesting_is_read_or_refused_in_a_short_message():
    assert parse_rule("(" * 20_000 + "a" + ")" * 20_000) == A
    assert len(parse_rule(" OR ".join(["a AND b"] * 3000)).parts) == 3000
    deepest = parse_rule("a AND (b OR (" * 20 + "c" + "))" * 20)
    assert parse_rule(str(deepest)) == deepest
    for text in ("a AND (b OR (" * 3000 + "c" + "))" * 3000, "soundex(" * 9000, "(" * 9000):
        with pytest.raises(InputError) as raised:
            parse_rule(text)
        assert len(str(raised.value)) < 500


def test_numpy_numbers_print_as_plain_ones():
    rule = Jaccard("a", np.float32(0.5), q=np.int64(3)) & Window("b", np.int32(4))

    assert str(rule) == "jaccard(a, q=3) >= 0.5 AND window(b, size=4)"


def test_python_keywords_cannot_silently_drop_a_rule():
    with pytest.raises(TypeError, match="Use & and"):
        _ = A and B


NAMES = st.text(max_size=6) | st.sampled_from(["OR", "not", "q", "same", "a=b", '"', "1e5"])
SIZES = st.integers(2, 10)
KEYS = st.recursive(
    st.builds(Key, NAMES, st.none() | NAMES),
    lambda keys: st.builds(
        Key.then,
        keys.filter(lambda key: len(key.steps) < 4),
        st.sampled_from(["first_word", "last_word", "prefix", "suffix", "soundex"]),
        SIZES,
    ),
    max_leaves=1,
)
SHARES = st.floats(0, 1, exclude_min=True, exclude_max=True)
AMOUNTS = st.floats(0, exclude_min=True, allow_infinity=False)
RULES = st.recursive(
    st.one_of(
        st.builds(Same, KEYS),
        *(
            st.builds(kind, KEYS, SHARES, st.none() | SIZES, strict=st.booleans())
            for kind in (Jaccard, Cosine, Dice)
        ),
        *(st.builds(k, KEYS, AMOUNTS, strict=st.booleans()) for k in (Overlap, Edit, Difference)),
        st.builds(EditSimilarity, KEYS, SHARES),
        st.builds(Window, KEYS, SIZES),
        st.builds(Canopy, KEYS, SHARES, st.just(1), st.none() | SIZES),
        st.builds(Suffixes, KEYS, SIZES, SIZES),
        st.builds(Tokens, SIZES),
    ),
    lambda rules: st.one_of(
        st.lists(rules, min_size=1, max_size=3).map(combine) for combine in (all_of, any_of)
    ),
    max_leaves=6,
)
PIECES = ["(", ")", ",", "=", ">=", "<", " AND ", "|", "a", '"', "q", "3", "-.5", "9" * 400, "\x1b"]
PIECES += ["jaccard(", "edit(", "tokens(", "canopy(", "prefix(", "soundex(", " ", ""]


@FUZZ
@given(RULES)
def test_a_rule_prints_as_text_that_reads_back_equal(rule):
    assert {parse_rule(str(rule)), rule} == {rule}


@st.composite
def damaged_rules(draw):
    pieces = re.split(r"(\W)", str(draw(RULES)))
    pieces[draw(st.integers(0, len(pieces) - 1))] = draw(st.sampled_from(PIECES))
    return "".join(pieces)


@FUZZ
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | damaged_rules())
def test_any_text_gives_a_rule_or_an_error_with_a_place(text):
    try:
        rule = parse_rule(text)
    except InputError as error:
        assert "at character" in str(error)
        assert "\x1b" not in str(error)
    else:
        assert parse_rule(str(rule)) == rule
