"""A team whose shares are Spark tasks, and talk through shuffles.

A task cannot wait for another. So a share runs until it first needs the others, and hands Spark its
messages. The next stage runs it again from the top with a log of the answers so far, which lets it
go on to its next question. Each stage is a pure function, and Spark may retry any of them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from matchwell.runtime import Array
from matchwell.similarity.job import Extent
from matchwell.tables.distinct import sorted_distinct
from matchwell.team import ALONE, Merge, Sweep, Team

_Value = TypeVar("_Value")
LONGEST_RUN = 4_000_000  # Pairs.
_POOLED = 200_000
_LOG, RESULT = -1, -2  # The senders of what a share mails to itself.


class Layout(NamedTuple):
    """Records are numbered through all shards, as on one machine. A record's shard is its home."""

    firsts: Array
    left_shards: int

    @property
    def extent(self) -> Extent:
        left, every = int(self.firsts[self.left_shards]), int(self.firsts[-1])
        one_table = self.left_shards == len(self.firsts) - 1
        return Extent(left, left if one_table else every - left, one_table)

    def side(self, shard: int) -> int:
        return int(shard >= self.left_shards)

    def home(self, records: Array) -> Array:
        return np.searchsorted(self.firsts, records, "right") - 1


def grouped(shares: Array) -> Iterator[tuple[int, Array]]:
    """Each share that occurs, with the positions where it does."""
    order = np.argsort(shares.astype(np.uint16), kind="stable")
    for positions in np.split(order, np.flatnonzero(np.diff(shares[order])) + 1):
        if len(positions):
            yield int(shares[positions[0]]), positions


class _Entry(NamedTuple):
    depth: int  # Of the step that gave the answer, or -1 for the messages of an exchange.
    answer: Any


@dataclass
class _Unanswered(Exception):
    messages: dict[int, Any]


class Crew(Team):
    layout: Layout
    members: Array
    """The numbers of the records that `per_record` speaks of, in ascending order."""
    counts_member: Array
    pair_count: int

    def __init__(self, rank: int, size: int, log: list[_Entry]) -> None:
        self.rank, self.size, self.log = rank, size, log
        self._at = self._depth = 0

    def exchange(self, write: Callable[[], dict[int, Any]]) -> dict[int, Any]:
        """Send a message to any shares, and get theirs, in order of the sender."""
        if self._at == len(self.log):
            raise _Unanswered(write())
        self._at += 1
        return self.log[self._at - 1].answer

    def step(self, work: Callable[[], _Value]) -> _Value:
        start = self._at
        if start == len(self.log) or self.log[start].depth != self._depth:
            self._depth += 1
            answer = work()
            self._depth -= 1
            self.log[start:] = [_Entry(self._depth, answer)]
        self._at = start + 1
        return self.log[start].answer

    def gathered(self, own: _Value) -> list[_Value]:
        return list(self.exchange(lambda: dict.fromkeys(range(self.size), own)).values())

    def pooled(self, scores: Array) -> Array:
        def work() -> Array:
            step = sum(self.gathered(len(scores))) // _POOLED + 1
            return np.concatenate(self.gathered(np.sort(scores)[step // 2 :: step]))

        return self.step(work)

    def sent(self, shares: Callable[[], Array], *columns: Array) -> list[Array]:
        """Send each row of `columns` to one of the `shares`, and get the rows sent here."""
        inbox = self.exchange(
            lambda: {to: [column[at] for column in columns] for to, at in grouped(shares())}
        )
        return list(
            map(np.concatenate, zip([c[:0] for c in columns], *inbox.values(), strict=True))
        )

    def _asked(self, records: Array, attach: Callable[[Array], Any]) -> dict[int, Any]:
        """Tell each home which of its records are meant, counted from its first."""
        firsts = self.layout.firsts
        return self.exchange(
            lambda: {
                home: (records[at] - firsts[home], attach(at))
                for home, at in grouped(self.layout.home(records))
            }
        )

    def fetched(self, records: Array, serve: Callable[[Array], _Value]) -> list[_Value]:
        """What each home has to say of some distinct ascending records, in order."""

        def work() -> list[_Value]:
            asked = self._asked(records, lambda at: None)
            return [
                *self.exchange(lambda: {to: serve(own) for to, (own, _) in asked.items()}).values()
            ]

        return self.step(work)

    def looked_up(self, table: Array, records: Array) -> Array:
        """For any records, their rows of a `table` that each home holds for its own."""

        def work() -> Array:
            wanted = sorted_distinct(records.ravel())
            rows = np.concatenate([table[:0], *self.fetched(wanted, table.__getitem__)])
            return rows[np.searchsorted(wanted, records)]

        return self.step(work)

    def per_record(self, *summaries: tuple[Array, Merge]) -> list[Array]:
        def answers(asked: dict[int, Any]) -> dict[int, list[Array]]:
            merged, size = [], np.diff(self.layout.firsts)[self.rank]
            for place, (summary, merge) in enumerate(summaries):
                start = 0 if merge == "sum" else -np.inf
                merged.append(table := np.full((*summary.shape[:-1], size), start, summary.dtype))
                for own, given in asked.values():
                    if merge == "sum":
                        table[..., own] += given[place]
                    else:
                        both = np.concatenate([table[:, own], given[place]])
                        table[:, own] = -np.sort(-both, axis=0)[: len(table)]
            return {to: [table[..., own] for table in merged] for to, (own, _) in asked.items()}

        def work() -> list[Array]:
            asked = self._asked(self.members, lambda at: [s[..., at] for s, _ in summaries])
            inbox = self.exchange(partial(answers, asked)).values()
            nothing = [summary[..., :0] for summary, _ in summaries]
            return [np.concatenate(parts, axis=-1) for parts in zip(nothing, *inbox, strict=True)]

        return self.step(work)

    def first_to_hold(self) -> Array:
        """Which members no earlier share has."""
        own = np.full((1, len(self.members)), -self.rank, np.float32)
        return self.per_record((own, "best"))[0][0] == own[0]

    def strided(self, left: Array, right: Array, step: int, *features: Array) -> list[Array]:
        def work() -> list[Array]:
            first, second = self.members[left], self.members[right]
            columns = first, second, *(feature.T for feature in features)
            first, second, *rows = self.sent(lambda: self.layout.home(first), *columns)
            before = sum(self.gathered(len(first))[: self.rank])
            chosen = np.lexsort((second, first))[-before % step :: step]
            shares = self.gathered([own[chosen] for own in rows])
            return [np.concatenate(parts).T for parts in zip(*shares, strict=True)]

        return self.step(work)

    def swept(self, count: int, left: Array, right: Array, values: Array, work: Sweep) -> Array:
        runs, own_members = min(self.pair_count // LONGEST_RUN + 1, self.size), self.members

        def moved() -> Array:
            ends = own_members[left], own_members[right]
            sender = np.full(len(left), self.rank, np.int32)
            first, second, given, sender = self.sent(
                lambda: ends[0].astype(np.int64) * runs // self.layout.extent.left,
                *ends,
                values,
                sender,
            )
            order = np.lexsort((second, first))
            self.members = sorted_distinct(np.append(first, second))
            within = renumbered(np.array([first[order], second[order]]), self.members)
            team = self if runs > 1 else ALONE
            found = self.step(
                lambda: work(len(self.members), within[0], within[1], given[order], team)
            )
            # Runs follow the left records, so each share gets its pairs back in their order.
            return np.ascontiguousarray(self.sent(lambda: sender[order], found.T)[0].T)

        found, self.members = self.step(moved), own_members
        return found

    def counted(self, values: Array) -> Array:
        return values * self.counts_member

    def touching(self, left: Array, right: Array, scores: Array) -> tuple[Array, Array, Array]:
        def work() -> tuple[Array, Array, Array]:
            ends = self.members[np.append(left, right)], self.members[np.append(right, left)]
            own, other, held = self.sent(
                lambda: self.layout.home(ends[0]), *ends, np.tile(scores, 2)
            )

            def serve(wanted: Array) -> tuple[Array, ...]:
                kept = np.isin(own, wanted + self.layout.firsts[self.rank])
                return own[kept], other[kept], held[kept]

            parts = self.fetched(self.members, serve)
            first, second, chances = map(
                np.concatenate, zip((own[:0], other[:0], held[:0]), *parts, strict=True)
            )
            first, second = renumbered(np.array([first, second]), self.members)
            # A pair of two members comes from both their homes.
            return first[first < second], second[first < second], chances[first < second]

        return self.step(work)


def renumbered(records: Array, members: Array) -> Array:
    """Each record's place among the `members`. Other records number on, and -1 stays."""
    known = sorted_distinct(np.concatenate([np.array([-1], np.int32), members, records.ravel()]))
    is_member = np.isin(known, members, assume_unique=True)
    place = np.where(is_member, is_member.cumsum() - 1, len(members) + (~is_member).cumsum() - 2)
    place[0] = -1
    return place.astype(np.int32)[np.searchsorted(known, records)]


def take_turn(
    work: Callable[[Crew, Any], Any], rank: int, size: int, item: Any, mail: dict[int, Any]
) -> list[tuple[int, tuple[int, Any]]]:
    """Run a share as far as its mail allows; it sends (to, (sender, content))."""
    inbox = dict(sorted(mail.items()))
    crew = Crew(rank, size, [*inbox.pop(_LOG), _Entry(-1, inbox)] if mail else [])
    try:
        return [(rank, (RESULT, work(crew, item)))]
    except _Unanswered as stop:
        messages = [(to, (rank, message)) for to, message in stop.messages.items()]
        return [(rank, (_LOG, crew.log)), *messages]
