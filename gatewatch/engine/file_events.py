"""Tells the engine which paths have changed. Its events are only hints; the engine also rescans."""

import os
import threading
from collections.abc import Callable

_MOST_PATHS = 5000


class FileEvents:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self.failure = ""
        """Why there are no events, if there are none."""
        self._on_change = on_change
        self._lock = threading.Lock()
        self._changed: set[str] = set()
        self._rescan = False
        self._roots: dict[str, tuple[int, int]] = {}
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None

    def watch(self, roots: list[str]) -> None:
        """Start again if a root has appeared, gone or been made anew, since the old watch is then silent."""
        existing = {}
        for root in roots:
            try:
                status = os.stat(root)
                existing[root] = (status.st_dev, status.st_ino)
            except OSError:
                continue
        if existing != self._roots:
            self.close()
            self._roots, self._stop, self._rescan = existing, threading.Event(), True
            if existing:
                self._thread = threading.Thread(target=self._run, args=(list(existing), self._stop), daemon=True)
                self._thread.start()

    def take(self) -> tuple[set[str], bool]:
        """The changed paths, and whether something may have been missed."""
        with self._lock:
            taken, self._changed, self._rescan = (self._changed, self._rescan), set(), False
        return taken

    def close(self) -> None:
        self._stop.set()
        if self._thread:
            self._thread.join()
            self._thread = None

    def _run(self, roots: list[str], stop: threading.Event) -> None:
        from watchfiles import Change, watch

        # Events name a root by its real path on some systems.
        real = {os.path.realpath(root): root for root in roots}
        self.failure = ""
        try:
            for changes in watch(
                *real, watch_filter=None, debounce=70, step=70, stop_event=stop, ignore_permission_denied=True
            ):
                paths = {_as_given(path, real): change for change, path in changes}
                # Files made in a brand-new folder are often not reported.
                missed = any(change != Change.modified and not os.path.isfile(path) for path, change in paths.items())
                if any(change == Change.deleted and path in real for change, path in changes):
                    self._roots = {}
                with self._lock:
                    self._changed.update(paths)
                    if len(self._changed) > _MOST_PATHS:
                        self._changed, missed = set(), True
                    self._rescan |= missed
                self._on_change()
        except FileNotFoundError:
            self._roots = {}
        except (OSError, RuntimeError) as error:
            self.failure = str(error).partition(" about ")[0] or type(error).__name__
            self._on_change()


def _as_given(path: str, real: dict[str, str]) -> str:
    for resolved, given in real.items():
        if resolved != given and (path == resolved or path.startswith(resolved + "/")):
            return given + path[len(resolved) :]
    return path
