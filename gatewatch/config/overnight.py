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
    """Apprise URLs, such as `ntfy://TOPIC`, or a webhook's address."""
    after: Duration = Duration(60)
    """How long a finding must last before it alerts."""
    streak: Count = 10
    """A streak this long alerts at once."""
    group: Duration = Duration(300)
    """Sessions that join an incident within this time share one alert."""
    remind: Duration = Duration(1800)
    """The time between reminders; 0 sends none."""
    reminders: Limit = 5
    """The most reminders for one incident.

    They are sent only while its session is alive.
    """
    heartbeat: str = ""
    """A URL that `watch` requests for as long as it works."""
    heartbeat_every: Duration = Duration(60)
    """The time between those requests."""
    bell: bool = True
    """Ring the dashboard's bell and show a message."""

    def __post_init__(self) -> None:
        if self.heartbeat and not self.heartbeat.startswith(("http://", "https://")):
            raise ValueError("`heartbeat` is not a web address; start it with https:// or http://")
        if self.heartbeat_every < 1:
            raise ValueError('`heartbeat_every` is too short; write "1s" or more')


class PolicyConfig(Section, frozen=True):
    finding: Trigger
    """What to respond to."""
    action: str
    """`end-turn`, `note`, `bypass`, `restart` or `resume`."""
    name: str = ""
    """Its name in the log and the audit trail."""
    streak: Count = 1
    """Act once the finding's count reaches this.

    With `gate`, the count is that gate's own streak.
    """
    gate: str = ""
    """Whole words of the hook's command. A `bypass` needs it."""
    project: str = ""
    """Part of the project's path."""
    text: str = ""
    """The words of a `note` or `resume`."""
    duration: Duration = field(default=Duration(0), name="for")
    """How long a `bypass` lasts; 0 lets one stop through."""
    supervisor: str = ""
    """Which one to `restart`, if not all."""
    limit: Count = 10
    """The most actions in one period, over all sessions.

    What it holds back is done once there is room.
    """
    per: Duration = Duration(3600)
    """The length of that period."""
    attempts: Count = 4
    """Tries before the policy gives up.

    Every restart counts as a try, so a daemon that starts and then crashes is given up on too. For `resume`, this is
    also how many usage limits one session is carried over.
    """
    backoff: Duration = Duration(5)
    """The first pause between tries, which then doubles."""
    stable: Duration = Duration(300)
    """How long a supervisor must stay up for its tries to be forgotten."""
    dry_run: bool = False
    """Only log and audit what it would do."""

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
    """Retry nudges in a session; 0 turns them off.

    After raising it from 0, run `install` again.
    """
    text: Text = (
        "You have been retrying the same thing. Take a debugging step before another try: read the whole error, "
        "name its likely cause and test that cause alone. Follow {playbook} if the project has it."
    )
    """Their words. `{playbook}` and `{count}` are filled in."""
    skip_while_blocked: bool = True
    """Stay silent at a stop that follows a blocked one.

    An extra round there could spend the cap or a bypass.
    """


class PlaybookNudge(Section, frozen=True):
    limit: Limit = 2
    """Failure nudges in a session; 0 turns them off.

    A subagent has its own failures and its own limit.
    """
    batches: bool = True
    """Hook PostToolBatch too, which sees refused and parallel calls.

    A change takes effect at `install`.
    """
    text: Text = (
        "{count} calls have failed in this turn. Before the next one, read {playbook} if the project has it, "
        "and find what the failures have in common."
    )
    """Their words, filled in likewise."""


class NudgesConfig(Section, frozen=True):
    enabled: bool = False
    """Have `install` add the nudge hooks."""
    playbook: Text = "DEBUGGING.md"
    """The project's file of debugging advice."""
    skills: tuple[Text, ...] = ()
    """Using one of these skills silences the nudges."""
    skip_after_reading: bool = True
    """Reading the playbook silences them.

    The agent may read it with Read, with a command such as `cat`, or as an `@` attachment.
    """
    skip_without_playbook: bool = False
    """Stay silent in a project with no playbook."""
    skip_projects: tuple[Text, ...] = ()
    """Parts of the paths of projects to leave alone."""
    retry: RetryNudge = field(default_factory=RetryNudge)
    failures: PlaybookNudge = field(default_factory=PlaybookNudge)
