"""Some models, such as the MLP, take Ctrl-C to mean that they are trained enough."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

_interrupted = threading.Event()


def _note_and_raise(*_: object) -> NoReturn:
    _interrupted.set()
    raise KeyboardInterrupt


@contextmanager
def noting_interrupts() -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, _note_and_raise)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _interrupted.clear()


def stop_if_interrupted() -> None:
    """Raise the interrupt that a model caught."""
    if _interrupted.is_set():
        raise KeyboardInterrupt
