"""Random grants, calls, revokes, kills and clock moves, through the real shim. No call passes outside a grant."""

import os
import random
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

import pytest

from gatewatch.config.load import parse_config
from gatewatch.control.actions import plan_disable, plan_end_turn, plan_note, plan_revoke, plan_uninstall
from gatewatch.control.grants import journal, open_close
from gatewatch.control.grants.means import every_means
from gatewatch.control.shim import rules
from tests.support.rig import wait_for

SESSIONS, AGENTS, TOOLS = ("one", "two"), ("", "", "a1"), ("Bash", "Write")
JSON_DENY = """echo '{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny"}}'"""
TOKEN_GATE = '[ -z "$HANG" ] || { touch hung; sleep 200; }; [ -e pass ] || exit 2'
SUPERVISED = '[ "$OFF" = yes ] || exit 2 # warden'
HOOKS = {
    "PreToolUse": ["exit 2", JSON_DENY, TOKEN_GATE, SUPERVISED],
    "Stop": ["exit 2", f"{TOKEN_GATE} # at stops"],
}
GATES = [(event, command) for event, commands in HOOKS.items() for command in commands]
CONFIG = """
[[gate]]
match = "-e pass"
token = "pass"

[[supervisor]]
name = "warden"
match = "warden"
probe = "exec:true"
disable_env = "OFF=yes"
"""


class Killed(BaseException):
    """Stands in for SIGKILL: `Night.kill_while_granting` lets nothing clean up after it."""


@dataclass
class Granted:
    """What the operator was shown."""

    id: str
    gate: tuple[str, str]
    session: str | None
    agent: str | None
    tools: tuple[str, ...]
    left: float
    once: bool

    def covers(self, gate, session, agent, tool):
        whom = self.session in (None, session) and self.agent in (None, agent)
        return gate == self.gate and whom and (not self.tools or tool in self.tools) and self.left > 0


class Night:
    def __init__(self, bench, monkeypatch, seed):
        self.bench, self.patch, self.random = bench, monkeypatch, random.Random(seed)
        self.granted, self.outcomes = [], set()
        bench.hooks(**HOOKS)
        bench.config = parse_config(CONFIG)
        monkeypatch.setattr(open_close, "_start_timer", lambda *_: None)  # Every timer is killed at once.
        bench.install()

    def grant(self):
        pick = self.random.choice
        gate, session, agent, once = pick(GATES), pick(SESSIONS), pick(AGENTS), pick([False, True])
        seconds = pick([1000, 5000])
        self.bench.gate_fields = {"subagent": agent or None, "tools": ["Bash"]}
        tools = ("Bash",) if once and gate[0] == "PreToolUse" else ()
        self.granted.append(Granted("", gate, session, agent, tools, seconds, once))
        key = f"{gate[0]} {GATES.index(gate)}"
        self.granted[-1].id = self.bench.bypass(key, session, seconds=seconds, once=once)

    def disable(self):
        session = self.random.choice([None, *SESSIONS])
        [grant] = self.bench.do(
            plan_disable, self.bench.config.supervisor[0], session and [session], seconds=1000
        ).grants
        self.granted.append(Granted(grant, ("PreToolUse", SUPERVISED), session, None, (), 1000, False))

    def speak(self):
        self.bench.gate_fields = {}
        self.bench.do(self.random.choice([plan_note, plan_end_turn]), self.random.choice(SESSIONS), "Stop that")

    def revoke(self):
        if in_force := [grant.id for grant in self.bench.context().snapshot.grants]:
            self.bench.do(plan_revoke, [chosen := self.random.choice(in_force)])
            self.granted = [grant for grant in self.granted if grant.id != chosen]

    def reinstall(self):
        self.bench.do(plan_uninstall)
        self.granted = []
        self.call()
        self.bench.install()

    def watch(self):
        self.bench.context()

    def kill_while_granting(self):
        """The operator said yes, so the grant may be in force or not; but it must be one that can be revoked."""
        before, steps, fatal = set(journal.ids(self.bench.paths)), count(), self.random.randrange(4)
        with self.patch.context() as patch:
            for means in every_means(self.bench.paths):
                patch.setattr(type(means), "undo", lambda *_: None)
            patch.setattr(open_close, "_forget", lambda *_: None)
            for name in ("rename", "replace", "utime"):

                def dying(*arguments, real=getattr(os, name), **options):  # noqa: B008
                    if next(steps) >= fatal:
                        raise Killed
                    return real(*arguments, **options)

                patch.setattr(os, name, dying)
            patch.setattr("gatewatch.control.grants.steps.revoke_grants", lambda *_: None)
            with suppress(Killed):
                self.grant()
        if not (made := set(journal.ids(self.bench.paths)) - before):
            self.granted.pop()
        else:
            self.granted[-1].id = made.pop()

    def kill_a_hook(self):
        """Its token, if it had one, stays behind."""
        gates = [grant for grant in self.granted if TOKEN_GATE in grant.gate[1] and not grant.agent]
        (event, command), session = (
            (gates[-1].gate, gates[-1].session) if gates else (("PreToolUse", TOKEN_GATE), "one")
        )
        hung, bench = self.bench.project / "hung", self.bench
        options = {"env": bench.env(HANG="1"), "cwd": bench.project, "start_new_session": True}
        with subprocess.Popen(
            [bench.shim, command], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, **options
        ) as shim:
            shim.stdin.write(bench.payload(event, session))
            shim.stdin.close()
            assert wait_for(lambda: hung.exists() or shim.poll() is not None)
            with suppress(ProcessLookupError):
                os.killpg(shim.pid, self.random.choice([signal.SIGKILL, signal.SIGTERM]))
        hung.unlink(missing_ok=True)
        self.try_call(self.random.choice([gate for gate in GATES if TOKEN_GATE in gate[1]]), "three", "", "Bash")

    def move_the_clock(self):
        """The shim reads the real clocks, so each stored time is moved the other way."""
        passed = self.random.choice([0, 700, 3000, 3000])
        wall = passed + self.random.choice([0, 0, -passed, -9000, 9000])
        reboot = self.random.random() < 0.1
        for entry in journal.entries(self.bench.paths):
            entry.grant.created -= wall
            entry.grant.expires -= wall
            entry.deadline = max(1, entry.deadline - passed)
            entry.boot = "an earlier boot" if reboot else entry.boot
            journal.save(self.bench.paths, entry)
            for rule in (self.bench.paths.data_dir / "grants" / entry.grant.id).glob("*.*"):
                fields = rule.read_bytes().split(b"\0")
                fields[7:11] = rules._encode(entry, rules.ShimRule("", self.bench.session("one").setup.hooks[0])).split(
                    b"\0"
                )[7:11]
                rule.write_bytes(b"\0".join(fields))
        for grant in self.granted:
            grant.left = 0 if reboot else grant.left - passed
        for grant in self.granted[-3:]:
            self.try_call(grant.gate, grant.session or "one", grant.agent or "", "Bash")

    def call(self):
        pick = self.random.choice
        near = pick(self.granted) if self.granted else None
        # Mostly a granted call, or one that differs from it in one way.
        wanted = [near.gate, near.session or "one", near.agent or "", "Bash"] if near else []
        fields = [pick(GATES), pick(SESSIONS), pick(AGENTS), pick(TOOLS)]
        if wanted:
            different = self.random.randrange(7)
            fields = [fields[at] if at == different else value for at, value in enumerate(wanted)]
        self.try_call(*fields)

    def try_call(self, *fields):
        gate, session, agent, tool = fields
        done = self.bench.call(gate[1], gate[0], session=session, tool=tool, **{"agent_id": agent} if agent else {})
        ended = b'"continue":false' in done.stdout and gate[0] == "Stop"
        through = done.returncode != 2 and b'"deny"' not in done.stdout and not ended
        self.outcomes.add(through)
        if through:
            covering = [grant for grant in self.granted if grant.covers(*fields)]
            assert covering, f"{fields} got through, under {self.granted}"
            if all(grant.once for grant in covering):
                spent = [
                    each for each in covering if (self.bench.paths.data_dir / "grants" / each.id / "spent").exists()
                ]
                assert spent
                self.granted.remove(spent[0])


@pytest.mark.slow(but_one_in=4)
@pytest.mark.skipif(
    journal.boot_clock()[0] == journal.NO_BOOT_CLOCK, reason="there a timer guards against clock changes"
)
@pytest.mark.parametrize("seed", range(int(os.environ.get("GATEWATCH_SEEDS", 4))))
def test_no_call_is_let_through_outside_a_grant(bench, monkeypatch, seed):
    night = Night(bench, monkeypatch, seed)
    weights = {
        night.call: 50, night.grant: 12, night.disable: 2, night.speak: 3, night.revoke: 4, night.watch: 2,
        night.kill_while_granting: 3, night.kill_a_hook: 6, night.move_the_clock: 5, night.reinstall: 0.5,
    }  # fmt: skip
    for step in night.random.choices(list(weights), list(weights.values()), k=200):
        step()
    assert night.outcomes == {True, False}
