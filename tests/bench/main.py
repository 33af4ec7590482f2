"""Runs Sluice and its peers in turn on the same servers and data, and verifies each result."""
import argparse
import os
import sys
from typing import Callable

from harness.flavors import Flavor

import catch_up
import decode
import full_check
import full_copy
import impact
import lag
import scale
import stalls
import switchover
from contest import Report
from servers import FLAVOR

BENCHMARKS: dict[str, Callable[[Report, float], None]] = {
    function.__name__.replace("_", "-"): function for function in (
        catch_up.write_only, catch_up.inserts, catch_up.hot, catch_up.wide, catch_up.orders,
        catch_up.shop, catch_up.users, catch_up.keyless, catch_up.distant, catch_up.distant_shop,
        catch_up.validated, decode.decode, lag.lag, full_copy.copy,
        full_check.check, full_check.resync, impact.impact, stalls.stalls,
        switchover.switchover, scale.idle)}
BENCHMARKS.update(scale.BENCHMARKS)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="BENCHMARK",
                        help=f"by default all of: {', '.join(BENCHMARKS)}")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each side (3)")
    parser.add_argument("--size", type=float, default=1, help="a factor for the data's size (1)")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    if not Flavor(FLAVOR).daemon.exists():
        sys.exit(f"the benchmarks need MySQL {FLAVOR}, which deploy/setup installs with micromamba")
    report = Report(options.rounds, options.alone)
    for name in options.names or BENCHMARKS:
        BENCHMARKS[name](report, options.size)
    print(f"\nOn {len(os.sched_getaffinity(0))} cores: median (range)", *report.lines, sep="\n")


if __name__ == "__main__":
    main()
