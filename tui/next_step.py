"""Advice names command lines. The dashboard says the same with its own keys."""

import re
import shlex
from collections.abc import Collection
from typing import NamedTuple

from gatewatch.model.finding import Finding
from gatewatch.model.session import Session
from gatewatch.tui.commands import Keymap
from gatewatch.tui.spans import Span, joined, plain

_OF_A_SESSION = (
    "bypass",
    "end-turn",
    "note",
    "explain",
    "resume",
    "answer",
    "test-gate",
    "attach",
    "interrupt",
    "kill",
)
_BINDINGS = {
    **{name: name for name in (*_OF_A_SESSION, "install", "doctor", "revoke", "hosts")},
    "refusals": "view-refusals",
    "supervisor restart": "restart",
    "supervisor status": "view-supervisors",
}
_VERB = re.compile(rf"gatewatch ({'|'.join(_BINDINGS)})(?![\w-])")
_QUOTED = re.compile(r"(?:\b[Rr]un )?`(gatewatch [^`]*)`")
_BARE = re.compile(rf"`({'|'.join(_OF_A_SESSION)})`")
_INSTALL_ANSWERS = "gatewatch install --answers"
"""The key that answers offers it, where it is missing."""
_MENDING = r"\b(mend|fix|repair) (it\b|or\b|the (hook|gate|hung hook))"
_IN_WORDS = {
    "answer": r"\banswer\b",
    "test-gate": rf"\btest (it|the (hook|gate))\b|{_MENDING}",
    "edit-hook": _MENDING,
    "note": r"\btell the agent\b",
    "bypass": r"\bbypass it\b",
    "end-turn": r"\bend the turn\b",
    "resume": r"\bresume (it|the session)\b",
    "attach": r"\battach\b",
    "interrupt": r"\binterrupt the session\b",
}
"""The other ways out that an advice names."""


def binding_of(command: str) -> str:
    """Empty if no key does what this command line does."""
    found = _VERB.match(command)
    return _BINDINGS[found[1]] if found else ""


def label_of(binding: str) -> str:
    return binding.replace("set-up", "set up its daemon").replace("view-", "show ").replace("-", " ")


def with_keys(text: str, keymap: Keymap, installs: bool) -> str:
    """For a message or a notice, which can name only the keys that work in every view."""
    return plain(Keys(keymap, ("view-supervisors", "hosts", *["install"] * installs)).reword(text))


class Keys(NamedTuple):
    keymap: Keymap
    usable: Collection[str]
    """The binding ids that would do something now."""
    drafted: Collection[str] = ()
    """The sessions for whose gate a supervisor has been drafted."""
    host: str | None = None
    """The far host on which the keys would act. A command for any other stays a command."""

    def hint(self, binding: str) -> list[Span]:
        hint = self.keymap.hint(binding, label_of(binding))
        if self.keymap.shown(binding):
            return hint
        return [*hint, Span(" (", "muted"), *self.keymap.hint("palette", "menu"), Span(")", "muted")]

    def _doing(self, command: str, session: Session) -> str:
        binding = binding_of(command)
        elsewhere = binding in _OF_A_SESSION and session.short_id not in command
        return binding if binding in self.usable and not elsewhere else ""

    def advised(self, finding: Finding, session: Session) -> list[str]:
        """The finding's own command comes first, unless the daemon behind the gate can be brought back."""
        named = (name for name, words in _IN_WORDS.items() if re.search(words, finding.action, re.IGNORECASE))
        unnamed = any((gate := session.gate(key)) and gate.attribution == "unknown" for key in finding.gates[:1])
        set_up = ["set-up"] * (finding.kind == "lockout" and session.id in self.drafted)
        wanted = dict.fromkeys((*set_up, self._doing(finding.command, session), *named, *["test-gate"] * unnamed))
        return [binding for binding in wanted if binding in self.usable]

    def line(self, finding: Finding, session: Session) -> list[Span]:
        """The command line stays only where no key does it, as in read-only mode."""
        command = Span("" if self._doing(finding.command, session) else finding.command, "accent")
        return joined([command, *map(self.hint, self.advised(finding, session))], "   ")

    def _with_its_key(self, verb: re.Match[str]) -> str:
        keys = self.keymap.shown(verb[1]) if verb[1] in self.usable else []
        return f"{verb[1]} ({keys[0]})" if keys else verb[0]

    def reword(self, text: str) -> list[Span]:
        """With a key in the place of each command that it quotes."""
        line, done, text = [], 0, _BARE.sub(self._with_its_key, text)
        for found in _QUOTED.finditer(text):
            command = found[1].removesuffix(f" --host {shlex.quote(self.host)}") if self.host else found[1]
            plainly = "" if "--" in command else binding_of(command)
            binding = "answer" if command == _INSTALL_ANSWERS else plainly
            if binding in self.usable and self.keymap.shown(binding):
                verb = {"r": "press ", "R": "Press "}.get(found[0][0], "")
                key = self.keymap.shown(binding)[0]
                line += [Span(text[done : found.start()] + verb), Span(key, "key", binding)]
                line.append(Span(f" ({label_of(plainly) or 'install answers'})"))
                done = found.end()
        return [*line, Span(text[done:])]
