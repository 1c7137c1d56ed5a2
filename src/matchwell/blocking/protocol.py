"""What the engine asks of a blocker."""

from typing import Protocol, runtime_checkable

from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs


@runtime_checkable
class Blocker(Protocol):
    def block(self, job: Job) -> Pairs:
        """Pairs of a record in `job.records.left` with one in `job.records.right`."""
