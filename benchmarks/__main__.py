"""F1, time and memory of the whole command with no labels, with Splink beside it."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import matchwell
from benchmarks import harness
from benchmarks.datasets import load
from benchmarks.peers import SPLINK_SETS


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=1, help="runs to take the median of")
    parser.add_argument("--cold", action="store_true", help="also time a run that must compile")
    options = parser.parse_args()
    harness.say_which_prior(options.priors)
    if not (has_splink := find_spec("splink")):
        print('Splink is missing: pip install ".[benchmarks]"\n')

    def rows(scratch: Path) -> Iterator[list[object]]:
        out = scratch / "out.parquet"
        for position, name in enumerate(options.sets or harness.sets_with_gold(options.data)):
            dataset = load(options.data, name)
            stems = ["records"] if dataset.right is None else ["left", "right"]
            files = [options.data / name / f"{stem}.parquet" for stem in stems]
            prior = harness.prior_for(dataset, options.priors)
            verb = "dedupe" if dataset.right is None else "link"
            ours = ["matchwell", verb, *files, "-o", out, *(["--prior", prior] if prior else [])]
            if position == 0:
                harness.measure(*ours)  # Compiles the kernels, if need be.
            if position == 0 and options.cold:
                cost = harness.measure(*ours, env={"NUMBA_CACHE_DIR": str(scratch / "empty")})
                yield [
                    f"{name}, very first run",
                    None,
                    cost.seconds,
                    round(cost.megabytes),
                    *[None] * 3,
                ]
            row: list[object] = [name]
            theirs = ["benchmarks.peers.splink_peer", name, *files, "-o", out]
            for command in [ours, theirs] if has_splink and name in SPLINK_SETS else [ours]:
                cost = harness.measure(*command, repeats=options.repeats)
                row += [
                    100 * matchwell.evaluate(out, dataset.gold).f1,
                    cost.seconds,
                    round(cost.megabytes),
                ]
            yield row + [None] * (7 - len(row))

    with TemporaryDirectory() as scratch:
        header = ["set", "F1", "seconds", "MB", "Splink F1", "seconds", "MB"]
        harness.print_table(header, rows(Path(scratch)))


if __name__ == "__main__":
    main()
