"""One Python object for each shard of a job, held and moved by Spark."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from pyspark import RDD, StorageLevel
from pyspark.serializers import BatchedSerializer, CPickleSerializer

from matchwell.runtime import running
from matchwell.spark.crew import Crew, Turn, take_turn


def _unbatched(rdd: RDD) -> RDD:
    # Batches of any other size would cost `zip` a further pass through Python.
    return rdd._reserialize(BatchedSerializer(CPickleSerializer(), 1))


def _alone(work: Callable[..., Any], *given: Any) -> Any:
    with running(threads=1):
        return work(*given)


class Sharded:
    """An RDD with exactly one item in each partition."""

    def __init__(self, rdd: RDD, kept: list[RDD]) -> None:
        self.rdd, self._kept = _unbatched(rdd), kept
        self.size = rdd.getNumPartitions()

    @classmethod
    def delivered(
        cls, mail: RDD, size: int, read: Callable[[int, Iterable], Any], kept: list[RDD]
    ) -> "Sharded":
        """From (shard, item): what `read` makes of each shard's items."""

        def work(shard: int, items: Iterable) -> list:
            return [_alone(read, shard, (item for _, item in items))]

        return cls(mail.partitionBy(size, int).mapPartitionsWithIndex(work), kept)

    def like(self, rdd: RDD) -> "Sharded":
        return Sharded(rdd, self._kept)

    def map(self, work: Callable[[Any], Any]) -> "Sharded":
        return Sharded(self.rdd.map(partial(_alone, work)), self._kept)

    def zip(self, other: "Sharded") -> "Sharded":
        return Sharded(self.rdd.zip(other.rdd).map(tuple), self._kept)

    def keep(self) -> "Sharded":
        """Hold the items, in memory or on disk, until `release`."""
        self._kept.append(self.rdd.persist(StorageLevel.MEMORY_AND_DISK))
        return self

    def release(self) -> None:
        """Drop all else that the job holds."""
        for rdd in self._kept:
            if rdd is not self.rdd:
                rdd.unpersist()

    def collect(self, work: Callable[[Any], Any]) -> list:
        """Something small of each item."""
        return self.map(work).rdd.collect()

    def first(self, work: Callable[[Any], Any]) -> Any:
        return self.map(work).rdd.first()

    def crossed(
        self,
        other: "Sharded",
        work: Callable[[Any, Any], Iterable],
        merge: Callable[[Any, Any], Any],
    ) -> "Sharded":
        """`work` makes (shard, item) of every item here with every `other`; `merge` makes two one."""

        def read(shard: int, items: Iterator) -> Any:
            merged = next(items)
            for item in items:
                merged = merge(merged, item)
            return merged

        mail = self.rdd.cartesian(other.rdd).flatMap(lambda both: _alone(lambda: list(work(*both))))
        return Sharded.delivered(mail, self.size, read, self._kept)

    def together(self, work: Callable[[Crew, Any], Any]) -> "Sharded":
        """Run `work` on every shard at once. The items are read many times, so `keep` them."""
        size = self.size

        def turn(rank: int, items: Iterable) -> list[Turn]:
            return [take_turn(work, rank, size, item, mail) for item, mail in items]

        given, before = self.rdd.map(lambda item: (item, {})), None
        while True:
            turns = Sharded(given.mapPartitionsWithIndex(turn), self._kept).keep()
            is_done = all(turns.collect(lambda turn: turn.messages is None))
            if before is not None:
                before.unpersist()
            if is_done:
                return turns.map(lambda turn: turn.result)
            sent = turns.rdd.flatMap(Turn.post)
            mail = Sharded.delivered(sent, size, lambda _, items: dict(items), self._kept)
            given, before = self.rdd.zip(mail.rdd), turns.rdd
