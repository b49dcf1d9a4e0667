"""What the inventories of several clients share: a note of the files that one reading has looked at."""

from gatewatch.system.file_view import OURS, FileView
from gatewatch.system.files import Stamp, names_in, stamp


class LookedAt:
    """A subclass parses its client's files. This tells when what it has read is out of date."""

    def __init__(self, view: FileView = OURS) -> None:
        self.view = view
        self._stamps: dict[str, Stamp] = {}

    def have_changed(self) -> bool:
        return any(stamp(self.view.locate(path)) != known for path, known in self._stamps.items())

    def changed_at(self, path: str) -> float | None:
        """As at the first look. None if there is no such file or folder."""
        known = self._stamps.setdefault(path, stamp(self.view.locate(path)))
        return known[0] / 1e9 if known else None

    def listing(self, folder: str) -> list[str]:
        self.changed_at(folder)
        return sorted(names_in(self.view.locate(folder)))
