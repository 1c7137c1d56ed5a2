"""One Python object for each shard of a job, held and moved by Spark."""

import gc
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any

from pyspark import RDD, StorageLevel
from pyspark.serializers import BatchedSerializer, CPickleSerializer

from matchwell.runtime import running
from matchwell.spark.crew import RESULT, Crew, take_turn


def _unbatched(rdd: RDD) -> RDD:
    # Batches of any other size would cost `zip` a further pass through Python.
    return rdd._reserialize(BatchedSerializer(CPickleSerializer(), 1))


@cache
def _freeze_imports() -> None:
    # Spark collects garbage after every task, which takes longer than most of ours do.
    gc.freeze()


def _alone(work: Callable[..., Any], *given: Any) -> Any:
    _freeze_imports()
    with running(threads=1):  # Spark runs a task on each core.
        return work(*given)


class Sharded:
    """An RDD with exactly one item in each partition."""

    def __init__(self, rdd: RDD, kept: list[RDD]) -> None:
        self.rdd, self._kept = _unbatched(rdd), kept
        self.size = rdd.getNumPartitions()

    @classmethod
    def delivered(
        cls, mail: RDD, size: int, read: Callable[[int, Iterator], Any], kept: list[RDD]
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
        """Hold the items until `release`: on disk, as a few of them would fill a default heap."""
        self._kept.append(self.rdd.persist(StorageLevel.DISK_ONLY))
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
        """`work` meets each item with each `other`, and yields (shard, item) for `merge`."""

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

        def turn(rank: int, items: Iterable) -> Iterator[tuple[int, tuple[int, Any]]]:
            for item, mail in items:
                yield from _alone(take_turn, work, rank, size, item, mail)

        given = self.rdd.map(lambda item: (item, {}))
        while True:
            sent = given.mapPartitionsWithIndex(turn)
            mail = Sharded.delivered(sent, size, lambda _, items: dict(items), self._kept)
            # To fill one shard's mail Spark runs every turn, and keeps the rest of the mail too.
            if mail.first(lambda own: RESULT in own):
                return mail.map(lambda own: own[RESULT])
            given = self.rdd.zip(mail.rdd)
