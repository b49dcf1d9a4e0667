"""Makes an old session small, for a list of thousands that stays in memory. It loses nothing that is shown."""

from collections.abc import Iterator, Mapping
from sys import intern

import orjson

from gatewatch.model.gate import Gate
from gatewatch.model.offers import Action
from gatewatch.model.session import Cap, Session, short_id
from gatewatch.model.setup import Setup

_TITLE, _ID = b"\xfe", b"\xff"
"""No UTF-8 holds these."""
_NO_SETUP = Setup()
_ACTIVITY_SHOWN = 3600
"""A row draws the last half hour."""
_REPEATED = ("agent", "project", "config_dir", "version", "format", "repository", "branch", "checkout")
_OFTEN_EMPTY = ("gates", "findings", "subagents", "unchecked", "hook_processes", "questions", "inferred", "activity")
_REPEATED_IN_GATES = ("key", "event", "hook", "label", "message", "own_name", "script")


def _in_json(text: str) -> bytes:
    return orjson.dumps(text)[1:-1]


class PackedOffers(Mapping[Action, str]):
    """Most sessions have the same reasons, but for their own title and id."""

    __slots__ = ("_id", "_pattern", "_title")

    def __init__(self, pattern: bytes, title: bytes, session: str) -> None:
        self._pattern, self._title, self._id = pattern, title, session

    def _whole(self) -> dict[Action, str]:
        text = self._pattern.replace(_TITLE, self._title).replace(_ID, _in_json(short_id(self._id)))
        whole: dict[Action, str] = orjson.loads(text)
        return whole

    def __getitem__(self, action: Action) -> str:
        return self._whole()[action]

    def __iter__(self) -> Iterator[Action]:
        return iter(self._whole())

    def __len__(self) -> int:
        return len(self._whole())


class OwnFile(Mapping[str, str]):
    """The files of a session that has no subagent, in a quarter of a dict's room."""

    __slots__ = ("_path",)

    def __init__(self, path: str) -> None:
        self._path = path

    def __getitem__(self, subagent: str) -> str:
        return {"": self._path}[subagent]

    def __iter__(self) -> Iterator[str]:
        return iter(("",))

    def __len__(self) -> int:
        return 1


class Packer:
    """Equal parts become one object, which is safe since a snapshot's sessions are never changed in place."""

    def __init__(self) -> None:
        self._patterns: dict[bytes, bytes] = {}
        self._empty: dict[str, object] = {}
        self._caps: dict[tuple[int, int | None, bool], Cap] = {}

    def pack(self, session: Session, key: str, paths: list[str], now: float) -> None:
        """`key` and `paths` are its id and its files, as they are in memory already."""
        title, short = _in_json(session.title), _in_json(short_id(key))
        holders: list[Session | Gate] = [session, *session.gates]
        for holder in holders:
            pattern = orjson.dumps(holder.offers).replace(title, _TITLE).replace(short, _ID)
            holder.offers = PackedOffers(self._patterns.setdefault(pattern, pattern), title, key)
        session.id, cap, own = key, session.cap, {path: path for path in paths}
        session.cap = self._caps.setdefault((cap.count, cap.limit, cap.hit), cap)
        session.setup = _NO_SETUP if session.setup == _NO_SETUP else session.setup
        files = {subagent: own.get(path, path) for subagent, path in session.files.items()}
        session.files = OwnFile(files[""]) if files.keys() == {""} else files
        session.resume_command = tuple([key if word == key else intern(word) for word in session.resume_command])
        session.activity = {} if now - session.last_activity > _ACTIVITY_SHOWN else session.activity
        for name in _REPEATED:
            setattr(session, name, intern(getattr(session, name)))
        for name in _OFTEN_EMPTY:
            if not (value := getattr(session, name)):
                setattr(session, name, self._empty.setdefault(name, value))
        for gate in session.gates:
            for name in _REPEATED_IN_GATES:
                if text := getattr(gate, name):
                    setattr(gate, name, intern(text))
