"""A theme: a few colours, each named for what it means."""

import math
import re
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

_COLOUR = re.compile("#[0-9a-fA-F]{6}")


class Theme(Struct, frozen=True):
    name: str
    background: str
    foreground: str
    muted: str
    bar: str
    border: str
    selection: str
    accent: str
    stuck: str
    attention: str
    ok: str

    @property
    def dark(self) -> bool:
        return _is_dark(self.background)


_SIGNALS = ("accent", "stuck", "attention", "ok")
_ON_DARK = ("#6cb6ff", "#ff7b72", "#e8b94f", "#7bd88f")
_ON_LIGHT = ("#0550ae", "#b91c1c", "#854d00", "#116329")


def make_theme(name: str, colours: dict[str, Any]) -> Theme:
    """Only the background and the foreground are needed. Raises ValueError, with the fix."""
    known = Theme.__struct_fields__[1:]
    for key, value in colours.items():
        if key not in known:
            raise ValueError(f"`{key}` is unknown; use {', '.join(known)}")
        if not isinstance(value, str) or not _COLOUR.fullmatch(value):
            raise ValueError(f'`{key}` is not a colour; write it as "#rrggbb"')
    for key in ("background", "foreground"):
        if key not in colours:
            raise ValueError(f'`{key}` is missing; add {key} = "#rrggbb"')
    back, fore = colours["background"], colours["foreground"]
    defaults = dict(zip(_SIGNALS, _ON_DARK if _is_dark(back) else _ON_LIGHT, strict=True))
    for key, share in (("muted", 0.68), ("border", 0.3), ("selection", 0.16), ("bar", 0.07)):
        defaults[key] = _blend(back, fore, share)
    return Theme(name, **(defaults | colours))


def in_256_colours(theme: Theme) -> Theme:
    """Each colour moved to the nearest of xterm's. Rich's own rounding turns a dark blue-grey into teal or black."""
    return Theme(theme.name, *map(_nearest_xterm, astuple(theme)[1:]))


def _nearest_xterm(colour: str) -> str:
    wanted = bytes.fromhex(colour[1:])
    cube = [min((0, 95, 135, 175, 215, 255), key=lambda level: abs(level - part)) for part in wanted]
    greys = ([level] * 3 for level in range(8, 239, 10))
    return "#" + bytes(min((cube, *greys), key=lambda each: math.dist(each, wanted))).hex()


def _is_dark(colour: str) -> bool:
    red, green, blue = bytes.fromhex(colour[1:])
    return 0.299 * red + 0.587 * green + 0.114 * blue < 128


def _blend(start: str, end: str, share: float) -> str:
    pairs = zip(bytes.fromhex(start[1:]), bytes.fromhex(end[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * share) for a, b in pairs).hex()
