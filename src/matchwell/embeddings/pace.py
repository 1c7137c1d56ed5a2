"""Tell the user how long slow work will take, as soon as its first seconds show that."""

import logging
from dataclasses import dataclass
from time import monotonic

from matchwell.runtime import report

_ENOUGH_TO_TELL = 3.0  # Seconds of work.
_LONG = 60.0


def _spelled(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@dataclass
class Pace:
    stage: str
    total: float
    advice: str = ""
    """What the user can do about a long wait."""
    skipped: float = 0.0
    done: float = 0.0
    seconds: float = 0.0
    last: float = 0.0
    warned: bool = False

    def start(self) -> None:
        """Time before this, such as that of loading a model, says nothing about the rest."""
        self.last = monotonic()

    def advance(self, amount: float) -> None:
        now = monotonic()
        self.done, self.seconds, self.last = self.done + amount, self.seconds + now - self.last, now
        stage, finished = self.stage, self.done + self.skipped
        if self.seconds >= _ENOUGH_TO_TELL:
            left = max(self.total - finished, 0) * self.seconds / self.done
            stage += f", about {_spelled(left)} left"
            if left > _LONG and not self.warned:
                # Progress is shown only on a terminal. Python prints a warning anywhere.
                logging.getLogger("matchwell").warning("%s. %s", stage, self.advice)
                self.warned = True
        report(stage, round(1000 * finished / self.total), 1000)
