"""Processes that read a large history on every core.

They are fed through pipes, so they end when gatewatch does, even after SIGKILL; a `multiprocessing` pool's do not.
"""

import contextlib
import gc
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from gatewatch.engine.transcripts.reading import Job, Result, run_job

_MOST_WORKERS = 8
_START = f"import sys; sys.path.append(sys.argv[1]); from {__name__} import serve; serve()"
_PACKAGE_PARENT = str(Path(__file__).parents[__name__.count(".")])


def core_count() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, _MOST_WORKERS)


class Workers:
    def __init__(self, on_result: Callable[[], None]) -> None:
        self.size = core_count()
        self.outstanding = 0
        self._on_result = on_result
        self._jobs: queue.SimpleQueue[list[Job] | None] = queue.SimpleQueue()
        self._results: queue.SimpleQueue[list[Result] | Exception] = queue.SimpleQueue()
        self._processes: list[subprocess.Popen[bytes]] = []
        self._closed = False
        for _ in range(self.size):
            threading.Thread(target=self._drive, args=(self._spawn(),), daemon=True).start()

    def submit(self, jobs: list[Job]) -> None:
        self.outstanding += 1
        self._jobs.put(jobs)

    def take(self, wait: bool) -> list[Result] | None:
        try:
            results = self._results.get(block=wait)
        except queue.Empty:
            return None
        self.outstanding -= 1
        if isinstance(results, Exception):
            raise results
        return results

    def close(self) -> None:
        self._closed = True
        for _ in range(self.size):
            self._jobs.put(None)
        for process in self._processes:
            process.kill()
            process.wait()

    def _spawn(self) -> subprocess.Popen[bytes] | None:
        command, pipe = [sys.executable, "-P", "-c", _START, _PACKAGE_PARENT], subprocess.PIPE
        try:
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, process_group=0)
        except OSError:
            return None
        self._processes.append(process)
        return process

    def _drive(self, process: subprocess.Popen[bytes] | None) -> None:
        """If its process cannot start or has died, this thread does the work itself."""
        while (jobs := self._jobs.get()) is not None and not self._closed:
            try:
                results = _ask(process, jobs) if process else None
                if results is None and not self._closed:
                    results = [run_job(job) for job in jobs]
                self._results.put(results or [])
            except Exception as error:
                self._results.put(error)
            self._on_result()
        for pipe in (process.stdin, process.stdout) if process else ():
            with contextlib.suppress(OSError):
                if pipe:
                    pipe.close()


def _ask(process: subprocess.Popen[bytes], jobs: list[Job]) -> list[Result] | None:
    assert process.stdin and process.stdout
    try:
        pickle.dump(jobs, process.stdin)
        process.stdin.flush()
        results: list[Result] = pickle.load(process.stdout)
    except (OSError, EOFError, pickle.UnpicklingError):
        return None
    return results


def serve() -> None:
    gc.disable()  # Records hold no cycles, so one collection a batch is enough.
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            results = [run_job(job) for job in pickle.load(sys.stdin.buffer)]
            pickle.dump(results, sys.stdout.buffer)
            sys.stdout.buffer.flush()
            gc.collect(0)
