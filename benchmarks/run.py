"""Print the table of speed ratios: `python benchmarks/run.py [AREA ...] [--only TEXT]`."""

import argparse
import os
import platform
import warnings
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

# One core for both sides, unless a case asks for more.
os.environ.setdefault("OMP_NUM_THREADS", "1")

from harness import Result, measure_case, measure_case_quickly

AREAS = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)
PACKAGES = ("numba", "numpy", "scipy", "pyarrow", "scikit-learn")


def format_duration(seconds: float) -> str:
    unit, scale = next(
        pair for pair in (("s", 1), ("ms", 1e3), ("µs", 1e6)) if seconds * pair[1] >= 1
    )
    return f"{seconds * scale:.3g} {unit}"


def format_memory(result: Result) -> str:
    if result.our_bytes is None or result.peer_bytes is None:
        return ""
    peaks = f"{result.our_bytes / 1e6:.0f} / {result.peer_bytes / 1e6:.0f}"
    if (goal := result.case.max_memory_fraction) is None:
        return peaks
    fraction = result.our_bytes / result.peer_bytes
    return f"{peaks} = {fraction:.2f}, goal {goal:g}{' **missed**' * (fraction > goal)}"


def format_row(result: Result) -> str:
    case = result.case
    missed = case.target is not None and result.ratio < case.target
    cells = [
        case.work,
        case.peer_name,
        format_duration(result.our_seconds),
        f"{result.ratio:.1f}x" if result.ratio >= 1 else f"{result.ratio:.2f}x",
        "" if case.target is None else f"{case.target:g}x{' **missed**' * missed}",
        format_memory(result),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"any of {', '.join(AREAS)}; default: all")
    parser.add_argument("--only", default="", help="only the rows whose work contains this text")
    parser.add_argument("--no-memory", action="store_true", help="skip the slow memory tracing")
    parser.add_argument("--quick", action="store_true", help="fewer calls, and no memory tracing")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    measure = partial(measure_case, memory=not options.no_memory)
    measure = measure_case_quickly if options.quick else measure
    print(
        f"Python {platform.python_version()}, " + ", ".join(f"{p} {version(p)}" for p in PACKAGES)
    )
    for area in options.areas or AREAS:
        print(f"\n### {area}\n\n| work | beside | our time | ratio | goal | peak MB, ours / peer |")
        print("| --- " * 6 + "|")
        for case in import_module(f"bench_{area}").list_cases():
            if options.only in case.work:
                print(format_row(measure(case)), flush=True)


if __name__ == "__main__":
    main()
