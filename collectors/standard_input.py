"""A headless run that is piped in."""

import os
import re
import threading

_SESSION = re.compile(rb'(?<!\\)"session_id": ?"([\w-]+)"')


class StandardInput:
    """Copies the pipe to a private temporary file, so that it is tailed like any other."""

    def __init__(self) -> None:
        import tempfile

        self._folder = tempfile.mkdtemp(prefix="gatewatch-")
        self.path = f"{self._folder}/standard-input"
        self.session = ""
        self._spool = open(self.path, "wb", buffering=0)  # noqa: SIM115
        self._copier = threading.Thread(target=self._copy, args=(os.dup(0),), daemon=True)
        self._copier.start()

    def _copy(self, pipe: int) -> None:
        with open(pipe, "rb", buffering=0) as source, self._spool:
            while piece := source.read(1 << 16):
                if named := _SESSION.findall(piece):
                    self.session = named[-1].decode()
                self._spool.write(piece)

    @property
    def open(self) -> bool:
        return self._copier.is_alive()

    def wait(self) -> None:
        self._copier.join()

    def close(self) -> None:
        import shutil

        shutil.rmtree(self._folder, ignore_errors=True)
