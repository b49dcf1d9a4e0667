"""One hook on one event, in one session."""

from collections.abc import Mapping
from typing import Literal
from zlib import crc32

from msgspec import Struct

from gatewatch.model.offers import Action
from gatewatch.model.setup import HookDef

Attribution = Literal["named", "logged", "inferred", "unknown"]


def key_of(event: str, subagent: str | None, identity: object) -> str:
    return f"{event}-{crc32(repr((subagent, identity)).encode()):08x}"


class RunningHook(Struct):
    since: float
    pid: int | None


class HookProcess(Struct):
    """A hook that runs now, by a hook log or by its command line."""

    pid: int
    label: str
    since: float
    why_not_kill: str = ""


class Gate(Struct):
    key: str
    """Unique in its session."""
    event: str
    hook: str | None
    label: str
    attribution: Attribution
    subagent: str | None = None
    definition: HookDef | None = None
    expected: bool = False
    blocks: int = 0
    streak: int = 0
    blocking: bool = False
    """It holds the agent now. A streak outlasts that, since only a pass of the same tool ends it."""
    max_streak: int = 0
    tries: int = 0
    """Replies that the streak spans."""
    tools: list[str] = []
    """The tools that the streak has blocked."""
    message: str = ""
    """The latest refusal."""
    since: float = 0.0
    """The streak's first block."""
    tokens: int = 0
    """Spent since then."""
    last_block: float = 0.0
    last_pass: float = 0.0
    """When the gate itself last passed. A bypass ends a streak but does not move this."""
    last_bypass: float = 0.0
    last_open: float = 0.0
    """When a grant last held it open, whether or not a log saw a call go through. A pass then proves nothing."""
    first_open: float = 0.0
    """When a grant first did, if the audit trail tells."""
    crashes: int = 0
    crash_streak: int = 0
    crash_message: str = ""
    passes: int | None = None
    """Known only from a hook log, as are the three below."""
    mean_seconds: float | None = None
    max_seconds: float | None = None
    running: list[RunningHook] = []
    offers: Mapping[Action, str] = {}
    """`bypass`, `bypass-call` (of the refused call alone), `explain`, `test-gate` and `edit-hook`."""
    recipe: str = ""
    """The name of the recipe that knows it."""
    progress: str = ""
    """How far a deliberate loop has got, in a few words such as `round 5 of 500`."""
    remedy: str = ""
    """What its recipe says to do when it holds this session, in whole sentences."""
    own_name: str = ""
    """What its definition calls it, whatever the config and the recipes do."""
    script: str = ""
    """Its script or the start of its command, which it answers to as well."""
    origin: HookDef | None = None
    """In place of a `definition` that can no longer be read: what it was, masked. Only `[[gate]]` blocks go by it."""
    rule: str = ""
    """In a rule engine, the rule behind the latest refusal. `label` includes it."""
    tested: Literal["", "passes", "fails"] = ""
    """What `test-gate` made of its refusal, for as long as that stands."""
    found_by_test: bool = False
    """It is inferred, because its hook alone gave the refusal when the candidates were run."""
    through_shim: bool = False
    """The shim has logged a call of it."""
    found_by_failure: bool = False
    """It is inferred, because the client says that this hook failed when the gate refused."""

    def can(self, action: Action) -> bool:
        return self.offers.get(action) == ""

    @property
    def why_no_block(self) -> str:
        """Why no `[[gate]]` block of the config can be about it, if so."""
        if self.hook or self.recipe:
            return ""
        return "nothing names this hook, so the config cannot; `test-gate` or a hook log may show which it is"

    @property
    def title(self) -> str:
        """`Stop review.sh`, which `--gate` accepts. It has no rule, since a grant opens the whole hook."""
        plugin = self.definition.plugin if self.definition else ""
        return self._titled(self.hook_label, "" if self.label.startswith(plugin.partition("@")[0]) else plugin)

    @property
    def hook_label(self) -> str:
        """`label` without the rule."""
        return "".join(self.label.rsplit(f"/{self.rule}", 1)) if self.rule else self.label

    @property
    def names(self) -> list[str]:
        """All that it is called, or may have been when a grant was given."""
        return list(dict.fromkeys(filter(None, (self.label, self.hook_label, self.own_name, self.script))))

    @property
    def search_text(self) -> str:
        return " ".join([*self.names, self.hook or "", self.recipe, self.definition.plugin if self.definition else ""])

    @property
    def titles(self) -> list[str]:
        plugin = self.definition.plugin if self.definition else ""
        return [self._titled(name, each) for name in self.names for each in dict.fromkeys((plugin, ""))]

    def _titled(self, name: str, plugin: str) -> str:
        subagent = f" in subagent {self.subagent}" if self.subagent else ""
        return f"{self.event} {name}{f' (plugin {plugin})' if plugin else ''}{subagent}"
