"""Values as the JSON that crosses a link."""

import json
from collections.abc import Mapping
from functools import cache, reduce
from operator import or_
from typing import Any, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import fields

from gatewatch.hosts.queries import Query
from gatewatch.text import encodable

MOST_BYTES = 32 << 20
"""Of one message."""
_MOST_VALUES = 2_000_000


def kinds_of(base: type[Struct]) -> list[type[Struct]]:
    """The classes below it that have none below them."""
    return [kind for below in base.__subclasses__() for kind in kinds_of(below) or [below]]


@cache
def any_kind_of(base: type[Struct]) -> Any:
    return reduce(or_, kinds_of(base))


def answer_type(query: Query[Any]) -> Any:
    return get_args(vars(type(query))["__orig_bases__"][0])[0]


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value, enc_hook=_as_dict)
    except UnicodeEncodeError:  # A file's name may hold lone surrogates.
        plain = msgspec.to_builtins(value, str_keys=True, enc_hook=_as_dict)
        return encodable(json.dumps(plain, ensure_ascii=False, separators=(",", ":"))).encode()


def _as_dict(value: object) -> dict[object, object]:
    """For the packed parts of an old session."""
    if not isinstance(value, Mapping):
        raise TypeError(f"{type(value).__name__} cannot be sent")
    return dict(value)


def decode(data: bytes | msgspec.Raw, kind: Any) -> Any:
    """Raises ValueError."""
    try:
        return msgspec.json.decode(data, type=kind)
    except RecursionError:
        raise ValueError("values that are nested too deeply") from None


def too_large(data: bytes) -> bool:
    """Two bytes of JSON can take a hundred in memory, so its values are counted too."""
    return len(data) > MOST_BYTES or sum(map(data.count, b",[{")) > _MOST_VALUES


@cache
def _defaults(kind: type[Struct]) -> dict[str, Any]:
    return {
        each.name: each.default if each.default_factory is msgspec.NODEFAULT else each.default_factory()
        for each in fields(kind)
    }


def without_defaults(value: Any) -> Any:
    """For a call, so that it holds a field that an older host lacks only where that field matters."""
    if isinstance(value, list | tuple):
        return [without_defaults(each) for each in value]
    if not isinstance(value, Struct):
        return value
    config, defaults = value.__struct_config__, _defaults(type(value))
    tag = {config.tag_field: config.tag} if config.tag_field else {}
    given = {name: getattr(value, name) for name in defaults}
    return tag | {name: without_defaults(each) for name, each in given.items() if each != defaults[name]}


def convert_whole(body: Any, kind: Any) -> Any:
    """Raises ValueError for a field that `kind` lacks, since a call that is half understood does something else."""
    value = msgspec.convert(body, kind, str_keys=True)
    _check_known(body, value)
    return value


def _check_known(body: Any, value: Any) -> None:
    if isinstance(value, Struct):
        for name in body.keys() - {value.__struct_config__.tag_field}:
            if name not in value.__struct_fields__:
                raise ValueError(f"{type(value).__name__} has no field {name!r}")
            _check_known(body[name], getattr(value, name))
    elif isinstance(value, list | tuple):
        for pair in zip(body, value, strict=True):
            _check_known(*pair)
