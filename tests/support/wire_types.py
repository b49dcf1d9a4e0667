"""Every type that crosses a link. `python -m tests.support.wire_types` records them for the protocol's test."""

import json

from msgspec import NODEFAULT, inspect

from gatewatch.control.requests import Attempt, ByPolicy, OnHost, Outcome, Preview, Request
from gatewatch.hosts import queries
from gatewatch.hosts.wire import messages
from gatewatch.hosts.wire.changes import sent_fields
from gatewatch.hosts.wire.codec import answer_type, encode, kinds_of
from gatewatch.hosts.wire.replies import NOT_ANSWERED
from gatewatch.model.finding import SEVERITY
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from tests.support.made_up import Maker, type_info
from tests.support.scratch import REPOSITORY

RECORD = REPOSITORY / "tests/hosts/protocol.json"
REQUIRED = "required"
_STAY_HERE = (ByPolicy, OnHost, *NOT_ANSWERED)
_classes = {}


def wire_types():
    """By a struct's name, each field's type and default. A query's answer counts as a field."""
    found = {"finding kinds": {"kind": f"{' '.join(sorted(SEVERITY))} = {REQUIRED}"}}
    requests = (kind for kind in kinds_of(Request) if kind not in _STAY_HERE)
    greetings = (messages.Versions, messages.Greeting, messages.Call, messages.Follow, messages.News)
    for kind in (*greetings, Snapshot, Session, Preview, Attempt, Outcome, *requests):
        _spelt(type_info(kind), found)
    for query in Maker().one_of_each(queries.Query):
        if not isinstance(query, _STAY_HERE):
            name = _spelt(type_info(type(query)), found)
            found[name]["(answer)"] = f"{_spelt(type_info(answer_type(query)), found)} = {REQUIRED}"
    return dict(sorted(found.items()))


def _spelt(kind, found):
    match kind:
        case inspect.StructType() | inspect.DataclassType():
            name = kind.cls.__name__
            assert _classes.setdefault(name, kind.cls) is kind.cls, f"two types that cross are called {name}"
            if found.setdefault(name, fields := {}) is fields:
                sent = sent_fields(kind.cls) if kind.cls in (Session, Snapshot) else None
                for each in (each for each in kind.fields if sent is None or each.name in sent):
                    fields[each.encode_name] = f"{_spelt(each.type, found)} = {_default(each)}"
            return name
        case inspect.UnionType():
            return " | ".join(sorted(_spelt(each, found) for each in kind.types))
        case inspect.LiteralType():
            return " | ".join(sorted(map(repr, kind.values)))
        case inspect.ListType() | inspect.VarTupleType():
            return f"[{_spelt(kind.item_type, found)}]"
        case inspect.TupleType():
            return f"({', '.join(_spelt(each, found) for each in kind.item_types)})"
        case inspect.DictType():
            return f"{{{_spelt(kind.key_type, found)}: {_spelt(kind.value_type, found)}}}"
    return type(kind).__name__.removesuffix("Type").lower()


def _default(field):
    if field.required:
        return REQUIRED
    default = field.default if field.default_factory is NODEFAULT else field.default_factory()
    return "its defaults" if hasattr(default, "__struct_fields__") else encode(default).decode()


def breaks(old, new):
    """What a gatewatch with the old types would misread or refuse, or send wrongly."""
    for name, fields in old.items():
        now = new.get(name, {})
        yield from (f"{name}.{key}: {was} -> {now.get(key)}" for key, was in fields.items() if now.get(key) != was)
        added = (key for key in now if key not in fields)
        yield from (f"{name}.{key} is new and has no default" for key in added if now[key].endswith(f"= {REQUIRED}"))


if __name__ == "__main__":
    RECORD.write_text(json.dumps({"protocol": messages.PROTOCOL, "types": wire_types()}, indent=1) + "\n")
