"""Explanations as users get them: by id, and readable in a terminal or a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import StringIO

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from matchwell.assisting.differences import Line, Span
from matchwell.assisting.explaining import Account, Explainer
from matchwell.engine.task import Task
from matchwell.errors import InputError

_EFFECT_HEADINGS = ("effect", "if blank", "if equal")
_SALIENT_WORDS = 6
EFFECT_NOTE = (
    "Effect is the log-odds that the pair owes to a column. Beside it are the scores if both rows "
    "left that column blank, and if they agreed on it."
)


def inert(text: str, style: str = "") -> Text:
    """Users' text, with no markup read in it and no escape codes for a terminal to obey."""
    return Text("".join(c if c.isprintable() else " " for c in text), style)


def _marked(spans: Sequence[Span], style: str) -> Text:
    parts = (inert(text, "bold underline yellow" if differs else "") for text, differs in spans)
    return Text.assemble(*parts, style=style)


def pair_table(
    headings: Sequence[str], lines: Sequence[Line], extras: Sequence[Sequence[Text]] = ()
) -> Table:
    """Two rows side by side. Headings past the first two are those of `extras`, cells by field."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for at, heading in enumerate(["", *headings]):
        table.add_column(inert(heading), overflow="fold", justify="right" if at > 2 else "left")
    for line in lines:
        style = "dim" if line.field is None else ""
        more = extras[line.field] if extras and line.field is not None else ()
        table.add_row(
            inert(line.name, "dim"), _marked(line.left, style), _marked(line.right, style), *more
        )
    return table


@dataclass(frozen=True, repr=False)
class Explanation(Account):
    """Why a pair did or did not match."""

    @property
    def salient_words(self) -> list[str]:
        """For a neural matcher, a sentence for each row with the words that weigh most."""
        ranked = sorted(self.saliency, key=lambda each: -each.weight)
        sentences = []
        for side, id in (("left", self.left_id), ("right", self.right_id)):
            if words := [
                f"{each.word} ({each.weight:.2f})" for each in ranked if each.side == side
            ]:
                sentences.append(f"Most salient in {id}: {', '.join(words[:_SALIENT_WORDS])}")
        return sentences

    def __rich__(self) -> RenderableType:
        verdict = ("Match", "bold green") if self.match else ("No match", "bold red")
        effects = [
            (
                Text(f"{each.log_odds:+z.1f}", "green" if each.log_odds >= 0 else "red"),
                *(Text("" if s is None else f"{s:.2f}") for s in (each.if_blank, each.if_equal)),
            )
            for each in self.contributions
        ]
        headings = [self.left_id, self.right_id, *(_EFFECT_HEADINGS if effects else ())]
        parts: list[RenderableType] = [
            Text.assemble(verdict, inert(f": {self.left_id} and {self.right_id}")),
            inert(self.reason),
            "",
            pair_table(headings, self.lines, effects),
        ]
        if effects:
            parts += ["", Text(EFFECT_NOTE, "dim")]
        if self.saliency:
            parts += ["", *map(inert, self.salient_words)]
        if self.rivals:
            rivals = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
            for heading in ("rival", "for", "score", "", ""):
                rivals.add_column(heading, overflow="fold")
            for rival in self.rivals:
                against = self.left_id if rival.against == "left" else self.right_id
                outcome = "matched" if rival.match else "lost" if self.match else ""
                cells = rival.id, against, f"{rival.score:.2f}", outcome, rival.text[:120]
                rivals.add_row(*map(inert, cells))
            parts += ["", rivals]
        return Group(*parts)

    def __repr__(self) -> str:
        text = StringIO()
        Console(file=text, width=100, color_system=None, force_jupyter=False).print(self)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    def _repr_html_(self) -> str:
        from matchwell.api.report.rendering import render

        return render("notebook.html", explanation=self)


def _row(task: Task, side: int, id: object) -> int:
    ids = task.ids[side]
    found = (ids.text == str(id).strip()).arg_true()
    if not len(found) and isinstance(id, int | float) and ids.typed.dtype.is_numeric():
        found = (ids.typed == id).arg_true()
    if not len(found):
        kept = f"in its column {ids.column!r}" if ids.column else "row numbers from 0"
        example = f", such as {ids.text[0]!r}" if len(ids.text) else ""
        raise InputError(f"{ids.table.name} has no id {str(id)!r}. Its ids are {kept}{example}.")
    return found[0]


def explain(explainer: Explainer, left_id: object, right_id: object) -> Explanation:
    task = explainer.scored.task
    rows = _row(task, 0, left_id), _row(task, 1, right_id)
    if task.job.records.one_table and rows[0] == rows[1]:
        raise InputError(f"Both ids are {str(left_id)!r}. Give the ids of two different rows.")
    return Explanation(**vars(explainer.explain([rows])[0]))
