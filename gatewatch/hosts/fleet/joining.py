"""Decides which rows of different hosts are one, and keeps the key of each for as long as it lasts."""

from collections import Counter
from collections.abc import Callable
from typing import Generic

from gatewatch.hosts.fleet.members import Name
from gatewatch.hosts.fleet.share import Part, Row, same_objects


class Joiner(Generic[Row]):
    """Two rows of one host never become one, although two clones of a project have the same portable key."""

    def __init__(self, join: Callable[[str, list[Part[Row]]], Row]) -> None:
        self._join: Callable[[str, list[Part[Row]]], Row] = join
        self._given: list[list[Part[Row]]] = []
        self._keys: dict[tuple[Name, str], str] = {}
        self.joined: dict[str, tuple[list[Part[Row]], Row]] = {}
        """By key, with the parts that it was made from."""

    def update(self, by_host: list[list[Part[Row]]]) -> bool:
        """Whether anything may have changed. A row whose parts have not stays the same object."""
        if same_objects(by_host, self._given):
            return False
        parts = [part for own in by_host for part in own]
        self._given, self._keys = by_host, self._keys_of(parts)
        groups: dict[str, list[Part[Row]]] = {}
        for part in parts:
            groups.setdefault(self._keys[part.host, part.row.key], []).append(part)
        before, self.joined = self.joined, {}
        for key, group in groups.items():
            known = before.get(key)
            self.joined[key] = known if known and known[0] == group else (group, self._join(key, group))
        return True

    def _keys_of(self, parts: list[Part[Row]]) -> dict[tuple[Name, str], str]:
        keys = {own: key for part in parts if (key := self._keys.get(own := (part.host, part.row.key)))}
        if len(keys) == len(parts):
            return keys
        alike = Counter((part.host, part.portable) for part in parts)
        taken = {(host, key) for (host, _), key in keys.items()}
        by_path = {(it.portable, it.row.key): key for it in parts if (key := keys.get((it.host, it.row.key)))}
        new = [part for part in parts if (part.host, part.row.key) not in keys]
        # Which of two clones is another host's project is not guessed: only the same path tells.
        for part in sorted(new, key=lambda each: alike[each.host, each.portable] == 1):
            path, alone = (part.portable, part.row.key), alike[part.host, part.portable] == 1
            key = by_path.get(path) or (part.portable if alone else " at ".join(path))
            while (part.host, key) in taken:
                key += f" at {part.row.key}"
            keys[part.host, part.row.key] = key
            by_path.setdefault(path, key)
            taken.add((part.host, key))
        return keys
