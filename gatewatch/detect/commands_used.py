"""The slash commands and skills that a thread has used, which tell who started a loop. No text of theirs is kept."""

import re
from functools import lru_cache
from zlib import crc32

from msgspec import Struct

from gatewatch.events import Prompt, ToolCall
from gatewatch.masking import mask_start
from gatewatch.text import lazy_pattern, without_own_words

_KEPT = 40
_NAME = r"/?(?:[\w.-]+:)?(?P<name>[\w.-]{1,60})"
_TAGGED = lazy_pattern(rf"<command-name>{_NAME}</command-name>\s*(?:<command-args>(?P<args>.*))?", re.S)
_TYPED = lazy_pattern(rf"(?=/){_NAME}(?:\s+(?P<args>.*)|$)", re.S)
_CALLED = lazy_pattern(rf'"(?:skill|command)":"{_NAME}[" ]')
_OPTION = lazy_pattern(r"""(?<!\S)--[a-z][\w-]*\s+(?:"[^"]*"|'[^']*'|\S+)""")


class Use(Struct, array_like=True, gc=False):
    time: float
    gist: int
    """Of its arguments; 0 if they are not known."""


@lru_cache(maxsize=256)
def gist(text: str) -> int:
    """The same for a task as it is typed, as it is stored and as it is fed back: quotes and options are left out."""
    letters = re.sub(r"\W+", "", _OPTION.sub("", mask_start(without_own_words(text), 1000)))
    return crc32(letters[:200].encode())


class CommandsUsed(Struct, omit_defaults=True):
    latest: dict[int, Use] = {}
    """By a checksum of the name, less its plugin's."""

    def see_prompt(self, prompt: Prompt) -> None:
        text = prompt.text[:4000]
        if found := (_TAGGED.search(text) if text.startswith("<command-") else _TYPED.match(text)):
            self._keep(found["name"], Use(prompt.time, gist((found["args"] or "").partition("</command-args>")[0])))

    def see_call(self, call: ToolCall) -> None:
        if call.tool in ("Skill", "SlashCommand") and (found := _CALLED.search(call.input)):
            self._keep(found["name"], Use(call.time, 0))

    def last_use(self, names: tuple[str, ...]) -> Use | None:
        uses = (use for name in names if (use := self.latest.get(crc32(name.encode()))))
        return max(uses, key=lambda use: use.time, default=None)

    def _keep(self, name: str, use: Use) -> None:
        key = crc32(name.encode())
        self.latest.pop(key, None)
        self.latest[key] = use
        if len(self.latest) > _KEPT:
            del self.latest[next(iter(self.latest))]
