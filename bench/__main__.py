"""Reproduces every figure in docs/performance.md.

    uv run --all-extras python -m bench              # all but the slow ones
    uv run --all-extras python -m bench big many     # some

Each figure is the median over whole processes, run in turn with their peers. Use a quiet machine. The exit status is 1
when a goal is missed.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from bench import copying, events, keyed, loading, logs, nested, rules, scale, stages, warehouses, watching, workbooks
from bench.timing import Bench

USUAL, SLOW = {}, {}
for module in (loading, nested, rules, keyed, warehouses, copying, stages):
    USUAL |= module.BENCHMARKS
for module in (scale, nested, logs, workbooks, rules, keyed, watching, events):
    SLOW |= module.SLOW_BENCHMARKS


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help=f"{' '.join(USUAL)}\nslow: {' '.join(SLOW)}")
    parser.add_argument("--mb", type=int, default=300, help="the size of the large inputs")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--dlt", action="store_true", help="also time dlt, which uv installs apart")
    parser.add_argument("--data", type=Path, help="keep the generated inputs in this folder, and use them again")
    args = parser.parse_args()
    if unknown := set(args.names) - {*USUAL, *SLOW}:
        parser.error(f"no such benchmark: {' '.join(unknown)}")
    with tempfile.TemporaryDirectory(prefix="forebay-bench-") as scratch:
        bench = Bench(Path(scratch), (args.data or Path(scratch, "data")).resolve(), args.mb, args.repeats, args.dlt)
        for name in args.names or USUAL:
            (USUAL | SLOW)[name](bench)
    return int(bench.missed)


sys.exit(main())
