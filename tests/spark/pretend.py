"""Enough of Spark's RDD to run the shards' code in this process, in a second instead of a minute.

Items are pickled wherever Spark would pickle them, and mail arrives in a random order.
"""

import pickle
import random
from functools import reduce
from types import SimpleNamespace

import polars as pl

from matchwell.spark import loading, verbs
from matchwell.tables.profile import Profile


def _copied(items):
    return pickle.loads(pickle.dumps(list(items)))


class PretendRDD:
    context = SimpleNamespace(union=lambda rdds: PretendRDD([p for rdd in rdds for p in rdd.parts]))

    def __init__(self, parts):
        self.parts = [list(part) for part in parts]

    def mapPartitionsWithIndex(self, work):
        return PretendRDD(work(at, iter(part)) for at, part in enumerate(self.parts))

    def map(self, work):
        return PretendRDD(map(work, part) for part in self.parts)

    def flatMap(self, work):
        return PretendRDD((x for item in part for x in work(item)) for part in self.parts)

    def partitionBy(self, size, choose):
        mail = self.collect()
        random.Random(len(mail)).shuffle(mail)
        return PretendRDD([item for item in mail if choose(item[0]) == to] for to in range(size))

    def zip(self, other):
        return PretendRDD(map(zip, map(_copied, self.parts), map(_copied, other.parts)))

    def cartesian(self, other):
        return PretendRDD([(a, b)] for a in self.collect() for b in other.collect())

    def collect(self):
        return _copied(item for part in self.parts for item in part)

    def first(self):
        return self.collect()[0]

    def treeReduce(self, merge, depth):
        return reduce(merge, self.collect()[::-1])

    def treeAggregate(self, start, merge, _, depth):
        return reduce(merge, self.collect(), start)

    def getNumPartitions(self):
        return len(self.parts)

    def persist(self, *_):
        return self

    unpersist = _reserialize = persist


class PretendFrame:
    def __init__(self, table, partitions=3):
        self.table, self.columns, self.schema = table, table.columns, table.to_arrow().schema
        size = len(table) // partitions + 1
        self.blocks = PretendRDD([table.slice(at * size, size)] for at in range(partitions))


def pretend(monkeypatch):
    """Returns a function that runs a verb on polars tables, cut into shards."""
    monkeypatch.setattr(verbs, "DataFrame", PretendFrame)
    monkeypatch.setattr(loading, "blocks", lambda frame: frame.blocks)
    monkeypatch.setattr(loading, "arrow_schema", lambda schema: schema)
    monkeypatch.setattr(
        loading, "_census", lambda frame, name: Profile(name, frame.table[name].cast(str)).census
    )

    def run(verb, *tables, partitions=3, **options):
        usual = dict.fromkeys(["id", "columns", "ignore", "k", "blocker", "prior", "threshold"])
        usual |= {"model": None, "save_model": None, "seed": 0, "matcher": "boosted"}
        frames = dict(
            zip(["left", "right"], (PretendFrame(t, partitions) for t in tables), strict=False)
        )
        result = verbs.on_spark(verb, usual | {"allow_pickle": False} | frames | options)
        outcomes = result.outcomes.collect(lambda own: own.table.with_columns(_order=own.order))
        table = pl.concat(outcomes).sort("_order", maintain_order=True).drop("_order")
        return SimpleNamespace(
            table=table, model=result.model, summary=result.summary, shards=len(outcomes)
        )

    return run
