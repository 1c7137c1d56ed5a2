"""`train_blocker`: a neural blocker that is trained, has its k, and can be saved or used again."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from matchwell.api.debugging import as_oracle
from matchwell.api.options import Names, PathLike, check_numbers, choose_neural, tuned
from matchwell.api.tasks import task_of
from matchwell.runtime import running

if TYPE_CHECKING:
    from matchwell.blocking.neural import VectorBlocker


def train_blocker(
    left: object,
    right: object = None,
    *,
    blocker: "str | VectorBlocker" = "autoencoder",
    k: int | None = None,
    ask: Callable[[Any], Iterable[bool]] | None = None,
    id: str | None = None,
    columns: Names = None,
    ignore: Names = None,
    labels: object = None,
    prior: PathLike | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> "VectorBlocker":
    """Train a neural blocker on one table or two. Without a k, the debugger chooses one.

    `ask` is handed up to 20 dropped pairs at a time, as a table, and says which match. Without
    it, the prior answers. The other options are those of `block`.
    """
    check_numbers(k=k, seed=seed, threads=threads)
    chosen = choose_neural(blocker)
    with running(threads=threads):
        task = task_of(left, right, id=id, columns=columns, ignore=ignore, labels=labels, seed=seed)
        return tuned(chosen, task, k, prior, None if ask is None else as_oracle(ask, task))
