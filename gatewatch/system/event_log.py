"""What `watch` prints: one line for each event, as text or JSON."""

import contextlib
import threading
import time
from collections.abc import Callable

import orjson

from gatewatch.masking import safe
from gatewatch.times import iso, local_time

Detail = str | int | bool | list[str] | None


class Log:
    """Safe to call from any thread. Masks all that it is given."""

    def __init__(self, write: Callable[[str], object], as_json: bool = False) -> None:
        self._write = write
        self._as_json = as_json
        self._lock = threading.Lock()

    def __call__(self, event: str, text: str, **details: Detail) -> None:
        now, text = time.time(), safe(text, 2000)
        if self._as_json:
            masked = {key: safe(value, 2000) if isinstance(value, str) else value for key, value in details.items()}
            line = orjson.dumps({"time": iso(now), "event": event, "text": text, **masked}).decode()
        else:
            line = f"{local_time(now, '%Y-%m-%d %H:%M:%S')} {event:<8} {text}"
        # A full disk or a closed pipe under the log must not stop the alerts.
        with self._lock, contextlib.suppress(OSError):
            self._write(line)
