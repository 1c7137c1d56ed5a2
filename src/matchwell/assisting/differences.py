"""Two rows side by side, with what differs marked, for a person to read.

The marks only guide the eye. No score depends on them.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from rapidfuzz.distance import OSA, LCSseq
from rapidfuzz.process import extractOne

from matchwell.engine.task import Task
from matchwell.tables.ids import Ids

LONGEST_CELL = 1500
_LONGEST_RUN = 4  # Of pieces that may be one word on the other side, as QN-450 is QN450.
# Scripts written without spaces go a character at a time.
_SPACELESS = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_PIECES = re.compile(
    rf"([{_SPACELESS}]|\d+(?:[.,]\d+)*|(?:(?![{_SPACELESS}])[^\W\d_]|[\u0300-\u036f])+)"
)


class Span(NamedTuple):
    text: str
    differs: bool


@dataclass(frozen=True)
class Line:
    """One column of both rows. An empty cell has no spans."""

    name: str
    left: tuple[Span, ...]
    right: tuple[Span, ...]
    field: int | None
    """Its place in the schema; None for a column that is not compared."""


def _folded(piece: str) -> str:
    letters = unicodedata.normalize("NFKD", piece.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _runs(pieces: Sequence[str]) -> dict[tuple[int, int], str]:
    return {
        (start, stop): "".join(pieces[start:stop])
        for start in range(len(pieces))
        for stop in range(start + 1, min(start + _LONGEST_RUN, len(pieces)) + 1)
    }


def _misspelt(piece: str, others: Sequence[str]) -> list[Span]:
    """Only the letters that differ from a word spelt much like it, else the whole piece."""
    folded = _folded(piece)
    near = extractOne(folded, others, scorer=OSA.normalized_similarity, score_cutoff=0.7)
    # A number with one digit changed is another number.
    if near is None or not piece.isalpha() or len(folded) != len(piece):
        return [Span(piece, True)]
    steps = [step for step in LCSseq.opcodes(folded, near[0]) if step.src_end > step.src_start]
    return [Span(piece[step.src_start : step.src_end], step.tag != "equal") for step in steps]


def mark(text: str, other: str) -> tuple[Span, ...]:
    """`text` in spans, marking what `other` lacks, apart from case, accents and punctuation."""
    parts = _PIECES.split(text)
    pieces = [_folded(piece) for piece in parts[1::2]]
    theirs = [_folded(piece) for piece in _PIECES.findall(other)]
    known = set(_runs(theirs).values())
    shared = {at for ends, run in _runs(pieces).items() if run in known for at in range(*ends)}
    spans = [Span(parts[0], False)]
    for at, (piece, gap) in enumerate(zip(parts[1::2], parts[2::2], strict=True)):
        spans += [Span(piece, False)] if at in shared else _misspelt(piece, theirs)
        spans.append(Span(gap, False))
    spans = [span for span in spans if span.text]
    for at in range(1, len(spans) - 1):
        if spans[at - 1].differs and spans[at + 1].differs and not spans[at].text.isalnum():
            spans[at] = Span(spans[at].text, True)
    return tuple(
        Span("".join(span.text for span in run), differs)
        for differs, run in groupby(spans, key=lambda span: span.differs)
    )


def cell_text(ids: Ids, row: int, columns: Sequence[str]) -> str:
    cells = (ids.table.cells[ids.table.column(name)][int(row)] for name in columns)
    text = " ".join(cell for cell in cells if cell).strip()
    return text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…"


def row_text(task: Task, side: int, row: int) -> str:
    """A row's compared cells on one line."""
    fields = task.job.records.schema.fields
    cells = (cell_text(task.ids[side], row, (f.left, f.right)[side]) for f in fields)
    return " · ".join(filter(None, cells))


def _plain(text: str) -> tuple[Span, ...]:
    return (Span(text, False),) if text else ()


def side_by_side(task: Task, left_row: int, right_row: int) -> list[Line]:
    """The compared columns in the schema's order, then the others in which either row has text."""
    records, (left_ids, right_ids) = task.job.records, task.ids
    fields = records.schema.fields
    cells = [
        (cell_text(left_ids, left_row, field.left), cell_text(right_ids, right_row, field.right))
        for field in fields
    ]
    # A value that nothing contradicts may be in another column of the other row, as a brand is
    # in a title.
    loose = [(a, b) for a, b in cells if not a or not b or a.casefold() == b.casefold()]
    stray_left, stray_right = (" ".join(pair[side] for pair in loose) for side in (0, 1))
    values = (
        records.values[records.of_row[0][left_row]],
        records.values[records.of_row[-1][right_row]],
    )
    lines = []
    for at, (left, right) in enumerate(cells):
        spans = _plain(left), _plain(right)
        if min(values[0][at], values[1][at]) >= 0 and values[0][at] != values[1][at]:
            spans = mark(left, f"{right} {stray_right}"), mark(right, f"{left} {stray_left}")
        lines.append(Line(str(fields[at]), *spans, at))

    others: dict[str, list[tuple[Span, ...]]] = {}
    for side, (ids, row) in enumerate(zip(task.ids, (left_row, right_row), strict=True)):
        compared = {ids.table.column(name) for f in fields for name in (f.left, f.right)[side]}
        for name in ids.table.cells.columns:
            if name not in compared and name != ids.column:
                others.setdefault(name, [(), ()])[side] = _plain(cell_text(ids, row, [name]))
    return lines + [Line(name, a, b, None) for name, (a, b) in others.items() if a or b]
