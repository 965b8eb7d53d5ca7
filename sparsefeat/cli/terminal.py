"""Writing to a terminal: users' text stays text, and only results go to standard output."""

import logging
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from sparsefeat.cli.translation import translate_message

# Control characters, line breaks, marks that reorder a line, and undecodable bytes.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_text(text: object) -> str:
    r"""Return text on one line, with whatever a terminal would act on written as an escape.

    >>> print(escape_text("\x1b[2Jcafé\n"))
    \x1b[2Jcafé\n
    """
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def print_message(message: object) -> None:
    """Write one line for the user to standard error."""
    print(escape_text(message), file=sys.stderr)


def print_table(rows: Sequence[Sequence[object]], left_count: int = 1) -> None:
    """Print aligned columns: the first `left_count` to the left, the others to the right."""
    from rich.cells import cell_len

    cells = [[escape_text(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [
            cell + pads[i] if i < left_count else pads[i] + cell for i, cell in enumerate(row)
        ]
        print("  ".join(padded).rstrip())


@contextmanager
def show_progress(enabled: bool = True) -> Iterator[Callable[[str, int, int], None] | None]:
    """Yield a `progress(stage, completed, total)` that draws a bar, or None without a terminal."""
    if not (enabled and sys.stderr.isatty()):
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, completed, total: bar.update(
            task, description=stage, completed=completed, total=total
        )


class _TranslatingHandler(logging.Handler):
    def __init__(self, arguments: Sequence[str]) -> None:
        super().__init__()
        self._arguments = arguments

    def emit(self, record: logging.LogRecord) -> None:
        print_message(translate_message(record.getMessage(), self._arguments))


@contextmanager
def show_library_messages(arguments: Sequence[str]) -> Iterator[None]:
    """Show the library's log records and warnings as plain lines on standard error."""

    def show_warning(message: object, *_: object, **__: object) -> None:
        print_message(f"warning: {translate_message(str(message), arguments)}")

    logger, handler = logging.getLogger("sparsefeat"), _TranslatingHandler(arguments)
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
