"""A process that is told to end removes its scratch files and stops its children first."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# What `kill` and a job scheduler send, and what a closed terminal does. Windows lacks the second.
SIGNALS = tuple(getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name))


@contextmanager
def cleaning_up(end: Callable[[int], object] = signal.raise_signal) -> Iterator[None]:
    """Within the block, the `SIGNALS` interrupt the work as Ctrl-C does, so that every `with` and `finally` runs. Then
    `end` is given the signal. By default the process ends by it, as it would have done at once.

    A signal that the program already handles or ignores is left alone, as under `nohup` or in an outer such block.
    """
    received: list[int] = []

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        if not isinstance(sys.exception(), KeyboardInterrupt):  # A second signal must not cut the cleaning short.
            raise KeyboardInterrupt

    can_handle = threading.current_thread() is threading.main_thread()
    taken = [number for number in SIGNALS if can_handle and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, interrupt)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if received:
            end(received[0])
