"""Log lines and warnings about the input."""

import logging
import re
from collections.abc import Iterable, Sequence

from sparsefeat.base.messages import emit_warning
from sparsefeat.io.problems import Problem

logger = logging.getLogger("sparsefeat")

_MAX_PROBLEM_GROUPS = 6
# The parts of a cause that differ between problems of one kind.
_CAUSE_DETAILS = re.compile(r"^Message \d+: |'[^']*'|\d+")


def format_items(items: Sequence[str], max_items: int = 5) -> str:
    """Join the first `max_items` items, and count the rest."""
    omitted_count = len(items[max_items:])
    return ", ".join(items[:max_items]) + (f" and {omitted_count:,} more" if omitted_count else "")


def format_names(names: Iterable[str], max_items: int = 5) -> str:
    return format_items([repr(name) for name in names], max_items)


def report_problems(problems: Sequence[Problem]) -> None:
    """Warn once for each kind of problem, and log every problem at DEBUG."""
    by_cause: dict[str, list[Problem]] = {}
    for problem in problems:
        logger.debug("%s", problem)
        by_cause.setdefault(_CAUSE_DETAILS.sub("", problem.cause), []).append(problem)
    groups = sorted(by_cause.values(), key=len, reverse=True)
    for first, *similar in groups[:_MAX_PROBLEM_GROUPS]:
        suffix = f" ({len(similar):,} more alike, in {_format_files(similar)})" if similar else ""
        emit_warning(f"{first}{suffix}")
    if others := [problem for group in groups[_MAX_PROBLEM_GROUPS:] for problem in group]:
        emit_warning(
            f"{len(others):,} other problems, in {_format_files(others)}. "
            "Logging at DEBUG lists all."
        )


def _format_files(problems: Sequence[Problem]) -> str:
    return format_items(list(dict.fromkeys(problem.file for problem in problems)), 1)
