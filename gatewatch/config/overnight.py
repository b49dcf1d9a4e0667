"""`[alerts]`, `[[policy]]` and `[nudges]`."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, field

from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.config.types import Count, Duration, Section, Text

Limit = Annotated[int, Meta(ge=0)]
Trigger = Literal[
    "stop-storm", "lockout", "refusal-ladder", "refusal-loop", "dead-end", "broken-hook", "failure-pileup",
    "retry-narration", "supervisor-down", "usage-limit",
]  # fmt: skip
_ACTIONS = ("end-turn", "restart", "note", "bypass", "resume")


class AlertsConfig(Section, frozen=True):
    urls: tuple[Text, ...] = ()
    after: Duration = Duration(60)
    streak: Count = 10
    group: Duration = Duration(300)
    """Sessions that join an incident this soon after its alert wait, and share the next."""
    remind: Duration = Duration(1800)
    reminders: Limit = 5
    heartbeat: str = ""
    heartbeat_every: Duration = Duration(60)
    bell: bool = True

    def __post_init__(self) -> None:
        if self.heartbeat and not self.heartbeat.startswith(("http://", "https://")):
            raise ValueError("`heartbeat` is not a web address; start it with https:// or http://")
        if self.heartbeat_every < 1:
            raise ValueError('`heartbeat_every` is too short; write "1s" or more')


class PolicyConfig(Section, frozen=True):
    finding: Trigger
    action: str
    name: str = ""
    streak: Count = 1
    gate: str = ""
    """A substring of the hook's command."""
    project: str = ""
    """A substring of the project's path."""
    text: str = ""
    """The words of a note or a resume."""
    duration: Duration = field(default=Duration(0), name="for")
    """Of a bypass; 0 lets one stop through."""
    supervisor: str = ""
    limit: Count = 10
    per: Duration = Duration(3600)
    attempts: Count = 4
    backoff: Duration = Duration(5)
    stable: Duration = Duration(300)
    dry_run: bool = False

    def __post_init__(self) -> None:
        if problem := self._problem():
            raise ValueError(problem)

    def names(self, command: str) -> bool:
        """Whole words only: `review.sh` and `review` name `./review.sh`, and neither names `security-review.sh`."""
        return bool(re.search(rf"(?<![\w.-]){re.escape(self.gate.strip())}(?![\w-])", command))

    @property
    def title(self) -> str:
        if self.name:
            return self.name
        scope = [part for part in (self.gate, self.supervisor, self.project) if part]
        return " ".join([self.action, "on", self.finding, *([f"at {self.streak}"] if self.streak > 1 else []), *scope])

    def _problem(self) -> str:
        if self.action not in _ACTIONS:
            cause = (
                "no policy may disable a supervisor" if "disable" in self.action else f"{self.action!r} is not known"
            )
            return f"`action`: {cause}; use one of {', '.join(_ACTIONS)}"
        if self.action == "bypass" and self.finding != "stop-storm":
            return 'a policy may bypass only a Stop gate, never a PreToolUse gate; write finding = "stop-storm"'
        if self.action == "bypass" and not self.gate.strip():
            return 'a bypass must name its gate; add gate = "part of the hook\'s command"'
        if self.action == "note" and not self.text.strip():
            return 'a note needs its words; add text = "..."'
        if (self.action == "resume") != (self.finding == "usage-limit"):
            return 'a policy resumes only after a usage limit; write finding = "usage-limit" with action = "resume"'
        if self.action == "resume" and (self.gate or self.streak > 1):
            return "a usage limit has no `gate` and no `streak`; remove them"
        if self.action == "restart" and self.finding not in ("supervisor-down", "lockout"):
            return 'a restart answers a supervisor that is down; write finding = "supervisor-down" or "lockout"'
        if self.action != "restart" and self.finding == "supervisor-down":
            return 'the only answer to a supervisor that is down is action = "restart"'
        if self.finding == "supervisor-down" and (self.gate or self.project or self.streak > 1):
            return '`gate`, `project` and `streak` describe a session; remove them, or write finding = "lockout"'
        if self.per < 1:
            return '`per` is too short to limit anything; write "1s" or more'
        own = {
            "text": (self.text and self.action != "resume", "note"),
            "for": (self.duration, "bypass"),
            "supervisor": (self.supervisor, "restart"),
        }
        for key, (value, action) in own.items():
            if value and self.action != action:
                return f'`{key}` belongs to action = "{action}"; remove it'
        return ""


def check_policies(policies: Sequence[PolicyConfig], supervisors: Sequence[SupervisorConfig]) -> None:
    """Raise ValueError for what no single `[[policy]]` block can tell is wrong."""
    titles = [policy.title for policy in policies]
    for policy in policies:
        if titles.count(policy.title) > 1:
            raise ValueError(f"two [[policy]] blocks are both {policy.title!r}; remove one, or give each a `name`")
        if policy.action == "restart" and not any(policy.supervisor in ("", each.name) for each in supervisors):
            named = f" called {policy.supervisor!r}" if policy.supervisor else ""
            raise ValueError(f"[[policy]] {policy.title!r} has no [[supervisor]]{named} to restart; declare it")
        for supervisor in supervisors:
            if policy.action == "bypass" and (supervisor.match in policy.gate or policy.gate in supervisor.match):
                raise ValueError(
                    f"[[policy]] {policy.title!r} would bypass the gate of supervisor {supervisor.name!r}, "
                    "and no policy may disable a supervisor; name another gate"
                )


class RetryNudge(Section, frozen=True):
    limit: Limit = 1
    text: Text = (
        "You have been retrying the same thing. Take a debugging step before another try: read the whole error, "
        "name its likely cause and test that cause alone. Follow {playbook} if the project has it."
    )
    skip_while_blocked: bool = True
    """Stay out of a stop that follows a blocked one, where an extra round could spend the cap or a bypass."""


class PlaybookNudge(Section, frozen=True):
    limit: Limit = 2
    batches: bool = True
    """Hook PostToolBatch too, which alone sees refused and parallel calls."""
    text: Text = (
        "{count} calls have failed in this turn. Before the next one, read {playbook} if the project has it, "
        "and find what the failures have in common."
    )


class NudgesConfig(Section, frozen=True):
    enabled: bool = False
    playbook: Text = "DEBUGGING.md"
    skills: tuple[Text, ...] = ()
    skip_after_reading: bool = True
    skip_without_playbook: bool = False
    skip_projects: tuple[Text, ...] = ()
    retry: RetryNudge = field(default_factory=RetryNudge)
    failures: PlaybookNudge = field(default_factory=PlaybookNudge)
