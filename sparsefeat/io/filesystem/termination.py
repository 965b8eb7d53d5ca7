"""Turning a termination signal into an exception, so that temporary files are deleted."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def exit_on_termination() -> Iterator[None]:
    """Raise `SystemExit` for SIGTERM and SIGHUP, unless the program handles or ignores them."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [n for n in _SIGNALS if is_main_thread and signal.getsignal(n) == signal.SIG_DFL]
    try:
        for number in numbers:
            signal.signal(number, _raise_exit)
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _raise_exit(number: int, frame: FrameType | None) -> None:
    # A second signal ends the process at once.
    signal.signal(number, signal.SIG_DFL)
    raise SystemExit(128 + number)
