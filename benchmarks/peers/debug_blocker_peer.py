"""Run py_entitymatching's `debug_blocker`, MatchCatcher's own implementation, on CSV files.

It needs old libraries, so it is run as a script by the interpreter of its own environment:

    python3.10 -m venv peer
    peer/bin/pip install 'setuptools<65' wheel 'numpy<2' 'cython<3'
    peer/bin/pip install --no-build-isolation 'numpy<2' py_entitymatching==0.4.2
    peer/bin/python benchmarks/peers/debug_blocker_peer.py LEFT RIGHT PAIRS -o OUT

OUT gets `left_id, right_id`, best first. The seconds that the call took go to stdout.
"""

import argparse
import time

import pandas as pd
import py_entitymatching as em
from py_entitymatching.catalog.catalog_manager import set_candset_properties


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("left", "right", "pairs"):
        parser.add_argument(name)
    parser.add_argument("-o", "--output", required=True)
    parser.add_argument("--top", type=int, default=200)
    parser.add_argument("--configs", type=int, default=1, help="its default is 1; -2 means all")
    arguments = parser.parse_args()

    left, right = (
        em.read_csv_metadata(path, key="id") for path in (arguments.left, arguments.right)
    )
    kept = pd.read_csv(arguments.pairs).rename_axis("_id").reset_index()
    set_candset_properties(kept, "_id", "left_id", "right_id", left, right)
    start = time.perf_counter()
    found = em.debug_blocker(
        kept, left, right, arguments.top, verbose=False, n_jobs=1, n_configs=arguments.configs
    )
    print(time.perf_counter() - start)
    found = found[["ltable_id", "rtable_id"]].set_axis(["left_id", "right_id"], axis=1)
    found.to_csv(arguments.output, index=False)


if __name__ == "__main__":
    main()
