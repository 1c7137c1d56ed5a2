"""Decide which columns are compared with which, from their names and their contents."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import polars as pl

from matchwell.errors import InputError
from matchwell.runtime import each
from matchwell.tables.profile import Profile, name_words
from matchwell.tables.table import Table
from matchwell.tables.values import Kind, plain_text

MOST_FIELDS = 30
"""Fields are bits of one integer in the kernels; further columns share the last field."""

_LEAST_AFFINITY = 0.3
_MOST_OFFERS = 500**2  # Pairs of columns whose contents are compared.


@dataclass(frozen=True)
class Field:
    """Columns that say the same thing. Several on one side are read as one joined text."""

    left: tuple[str, ...]
    right: tuple[str, ...]
    kind: Kind = "text"
    emails: bool = False
    """E-mail addresses are compared as any text is, but belong to one person."""

    def __str__(self) -> str:
        left, right = " + ".join(self.left), " + ".join(self.right)
        if not left or not right:
            return f"{left or right} ({'left' if left else 'right'} only)"
        return left if left == right else f"{left} = {right}"


@dataclass(frozen=True)
class Schema:
    fields: tuple[Field, ...]
    ignored: tuple[str, ...] = ()
    """Each column left out, with the reason."""
    ids: tuple[str | None, ...] = ()


def _overlap(first: Mapping[str, float], second: Mapping[str, float]) -> float:
    return sum((share * second.get(item, 0.0)) ** 0.5 for item, share in first.items())


def _covered(part: Profile, whole: Profile) -> float:
    """The share of `part`'s words that `whole` has too."""
    return sum(share for word, share in part.words.items() if word in whole.words)


def _bare(name: str) -> str:
    return "".join(name_words(name))


def _name_likeness(first: str, second: str) -> float:
    ours, theirs = name_words(first), name_words(second)
    if "".join(ours) == "".join(theirs):
        return 1.0
    stems = [{word[:4] for word in words} for words in (ours, theirs)]
    return 0.6 * len(stems[0] & stems[1]) / len(stems[0] | stems[1])


def _affinity(left: Profile, right: Profile) -> float:
    shared, shaped = _overlap(left.words, right.words), _overlap(left.shapes, right.shapes)
    # Any two numeric columns share their small numbers, so that says less than shared words do.
    content = shared * (0.6 + 0.4 * shaped) * (0.8 if left.kind == "number" else 1.0)
    typed = 0.25 * shaped * (left.kind == right.kind != "text") + 0.05 * shaped
    if left.kind == right.kind == "number":
        # Two shops' prices may share no value, but they cover the same range.
        typed += 0.2 * (_overlap(left.magnitudes, right.magnitudes) > 0.9) * (shaped > 0.6)
    return content + typed + 0.5 * _name_likeness(left.name, right.name)


def _common_kind(left: Profile, right: Profile) -> Kind:
    kinds = {left.kind, right.kind}
    if len(kinds) == 1:
        return left.kind
    if kinds == {"number", "phone"}:
        return "phone"
    return "date" if "date" in kinds else "text"


def _field_of(left: Profile, right: Profile) -> Field:
    emails = left.has_emails and right.has_emails
    return Field((left.name,), (right.name,), _common_kind(left, right), emails)


def common_kind(left: pl.Series, right: pl.Series) -> Kind:
    """The kind as which two columns are compared."""
    return _common_kind(Profile(left.name, left), Profile(right.name, right))


def _by_name(
    left: Collection[Profile], right: Collection[Profile]
) -> tuple[list[tuple[Profile, Profile]], list[Profile], list[Profile]]:
    """The pairs of columns of one name, and each side's other columns."""
    namesakes: dict[str, list[Profile]] = {}
    for column in right:
        namesakes.setdefault(_bare(column.name), []).append(column)
    named = [(ours, theirs) for ours in left for theirs in namesakes.get(_bare(ours.name), ())]
    taken = {_bare(ours.name) for ours, _ in named}
    ours, theirs = ([c for c in side if _bare(c.name) not in taken] for side in (left, right))
    return named, ours, theirs


def _check_pairable(sides: Sequence[dict[str, Profile]]) -> None:
    _, left, right = _by_name(*([c for c in side.values() if c.cells.count()] for side in sides))
    if len(left) * len(right) > _MOST_OFFERS:
        raise InputError(
            f"The tables have {len(left):,} and {len(right):,} columns whose names the other "
            "lacks, too many to pair by their contents. Choose some with --columns LEFT=RIGHT, "
            "or give them the same names."
        )


def _pair_up(left: Sequence[Profile], right: Sequence[Profile], *, must: bool) -> list[Field]:
    """With `must`, the likest two columns are paired however little they have in common."""
    named, *rest = _by_name(left, right)
    is_wide = len(left) * len(right) > MOST_FIELDS**2
    offers = [*named, *product(*rest)] if is_wide else list(product(left, right))
    ranked = sorted(((_affinity(*pair), pair) for pair in offers), key=lambda offer: -offer[0])
    partner: dict[str, Field] = {}
    for affinity, (ours, theirs) in ranked:
        free = ours.name not in partner and all(f.right != (theirs.name,) for f in partner.values())
        if free and (affinity >= _LEAST_AFFINITY or (must and not partner)):
            partner[ours.name] = _field_of(ours, theirs)
    return [partner[column.name] for column in left if column.name in partner]


def _repeats(extra: Profile, other: Profile) -> bool:
    """Whether `other` mostly holds the words of `extra` in the same row already."""
    rows = pl.DataFrame({"extra": extra.cells, "other": other.cells}).drop_nulls()
    rows = rows.sort(rows.hash_rows()).head(200)
    words, within = (plain_text(column).str.split(" ") for column in rows)
    return 2 * words.list.set_intersection(within).list.len().sum() > words.list.len().sum()


def _place_extras(
    fields: list[Field], own: dict[str, Profile], other: dict[str, Profile], side: str
) -> list[Field]:
    """Use unpaired columns whose words the other table has, as with a name split in two."""
    facing = "right" if side == "left" else "left"
    paired = [field for field in fields if field.left and field.right]
    placed = {name for field in fields for name in getattr(field, side)}
    fields = list(fields)
    for extra in (column for column in own.values() if column.name not in placed):
        gains = []
        for position, field in enumerate(paired):
            partner, whole = own[getattr(field, side)[0]], other[getattr(field, facing)[0]]
            new_words = (extra.words.keys() & whole.words.keys()) - partner.words.keys()
            beside = sum(whole.words[word] for word in sorted(new_words))
            if field.kind == "text" and len(new_words) > 2 and _covered(extra, partner) < 0.5:
                gains.append((min(beside, _covered(extra, whole)), position, partner, whole))
        gain, position, partner, whole = max(
            gains, key=lambda g: g[0], default=(0, 0, extra, extra)
        )
        if (
            gain >= 0.1
            and _length(whole) > 1.25 * _length(partner)
            and not _repeats(extra, partner)
        ):
            members = {*getattr(fields[position], side), extra.name}
            joined = tuple(name for name in own if name in members)
            fields[position] = replace(fields[position], **{side: joined})  # type: ignore[arg-type]
        elif len(extra.words) > 2 and any(
            o.kind == "text" and _covered(extra, o) >= 0.35 for o in other.values()
        ):
            fields.append(replace(Field((), ()), **{side: (extra.name,)}))  # type: ignore[arg-type]
    return fields


def _length(column: Profile) -> float:
    return float(column.plain.str.len_chars().to_numpy().mean()) if len(column.plain) else 0.0


def _narrowed(fields: list[Field]) -> tuple[Field, ...]:
    if len(fields) <= MOST_FIELDS:
        return tuple(fields)
    rest = fields[MOST_FIELDS - 1 :]
    left, right = (tuple(n for f in rest for n in getattr(f, side)) for side in ("left", "right"))
    return (*fields[: MOST_FIELDS - 1], Field(left, right))


def _named(tables: Sequence[Table], name: str) -> list[str | None]:
    found = [table.find(name) for table in tables]
    if not any(found):
        tables[0].column(name)  # Raises, and lists the columns that there are.
    return found


def _listed(tables: Sequence[Table], entries: Iterable[str]) -> list[str]:
    """Entries cut at their commas, except where a column's own name has one."""
    listed = []
    for entry in entries:
        is_name = any(table.find(entry) for table in tables)
        listed += (
            [entry] if is_name else [part.strip() for part in entry.split(",") if part.strip()]
        )
    return list(dict.fromkeys(listed))


def align(
    tables: Sequence[Table],
    *,
    ids: Sequence[str | None],
    columns: Iterable[str] = (),
    ignore: Iterable[str] = (),
) -> Schema:
    """The fields of one table or two. `columns` holds names and `left=right` pairings."""
    skipped = [{name} for name in ids]
    ignored = []
    for name in _listed(tables, ignore):
        ignored.append(f"{name} (as asked)")
        for names, found in zip(skipped, _named(tables, name), strict=True):
            names.add(found)
    sides = [
        {c.name: Profile(c.name, c, table) for c in table.cells if c.name not in skip}
        for table, skip in zip(tables, skipped, strict=True)
    ]
    for table, side_columns in zip(tables, sides, strict=True):
        if not side_columns:
            raise InputError(
                f"{table.name} has no column to match on besides its id and any that are ignored. "
                "If the values to match are in a column called id, rename it."
            )
    fields: list[Field] = []
    if columns := _listed(tables, columns):
        fields, usable = _chosen(tables, sides, columns)
    else:
        if len(tables) == 2:
            _check_pairable(sides)
        each(lambda column: column.kind, [c for side in sides for c in side.values()])
        usable = [
            {name: c for name, c in side.items() if len(c.sample) and not c.is_counter}
            for side in sides
        ]
        varied = [{n: c for n, c in side.items() if not _idle(c, len(tables))} for side in usable]
        usable = varied if all(varied) else usable
    if len(tables) == 1:
        fields += [_field_of(column, column) for column in usable[0].values()]
    elif all(usable):
        fields += _pair_up(list(usable[0].values()), list(usable[1].values()), must=not fields)
    if len(tables) == 2 and fields:
        for own, side in enumerate(("left", "right")):
            known = [
                {n: c for n, c in sides[s].items() if n in usable[s] or _is_placed(fields, s, n)}
                for s in (own, 1 - own)
            ]
            fields = _place_extras(fields, known[0], known[1], side)
    for own, side_columns in enumerate(sides):
        where = f"{('left', 'right')[own]}, " if len(tables) == 2 else ""
        for name, column in side_columns.items():
            if not _is_placed(fields, own, name):
                reason = _reason(column, usable[own], bool(columns), len(tables))
                ignored.append(f"{name} ({where}{reason})")
    return Schema(_narrowed(fields), tuple(ignored), tuple(ids))


def _is_placed(fields: Sequence[Field], side: int, name: str) -> bool:
    return any(name in (field.left, field.right)[side] for field in fields)


def _idle(column: Profile, table_count: int) -> str | None:
    """Why a filled column would only mislead, by making every pair look closer or further."""
    if column.is_constant:
        return "it never varies"
    if table_count == 1 and column.is_key:
        return "every row has its own"
    if table_count == 1 and column.name.casefold() in ("cluster", "cluster_input"):
        return "an earlier result"
    return None


def _reason(column: Profile, usable: Mapping[str, Profile], chosen: bool, table_count: int) -> str:
    if column.name in usable:
        return "nothing like it in the other table"
    if chosen:
        return "not chosen"
    if not len(column.sample):
        return "empty"
    return _idle(column, table_count) or "it numbers the rows"


def _chosen(
    tables: Sequence[Table], sides: Sequence[dict[str, Profile]], columns: Sequence[str]
) -> tuple[list[Field], list[dict[str, Profile]]]:
    """The fields that the user spelled out, and the named columns that still need a partner."""

    def profile(side: int, name: str) -> Profile:
        found = tables[side].column(name)
        if found not in sides[side]:
            raise InputError(
                f"Column {found!r} is the id or is ignored, so it cannot also be matched on. "
                "Take it out of the chosen columns, or name another id column."
            )
        return sides[side][found]

    fields = []
    loose: list[dict[str, Profile]] = [{} for _ in tables]
    for entry in columns:
        is_pairing = "=" in entry and not any(table.find(entry) for table in tables)
        if is_pairing and len(tables) == 1:
            raise InputError(f"{entry!r} pairs columns of two tables, and there is only one.")
        names = entry.split("=", 1) if is_pairing else _named(tables, entry)
        found = [profile(side, name) if name else None for side, name in enumerate(names)]
        if len(found) == 2 and found[0] and found[1]:
            fields.append(_field_of(found[0], found[1]))
            continue
        for side, column in enumerate(found):
            if column:
                loose[side][column.name] = column
    if len(tables) == 2 and any(loose) and not all(loose):
        # A column named on one side only may pair with any free column of the other.
        own = 0 if loose[0] else 1
        free = [c for n, c in sides[1 - own].items() if not _is_placed(fields, 1 - own, n)]
        offered = [list(loose[own].values()), free]
        fields += _pair_up(offered[own], offered[1 - own], must=not fields)
    return fields, loose
