"""The signals that stop a run."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator


@contextlib.contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Ctrl-C, SIGTERM or a closed terminal asks for a stop. A second Ctrl-C forces one."""
    stop = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return
    asked_at = math.inf

    def request(number: int, frame: object) -> None:
        nonlocal asked_at
        asked_at = min(asked_at, time.monotonic())
        stop.set()
        # A wrapper that passes on the terminal's signal makes one Ctrl-C arrive twice.
        if number == signal.SIGINT and time.monotonic() - asked_at > 1:
            raise KeyboardInterrupt

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As it is under nohup.
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, request) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
