"""Decides which gate each record of the transcripts and hook logs is about."""

from collections.abc import Sequence

from msgspec.structs import replace

from gatewatch.config import Config
from gatewatch.config.detection import said_expected, said_label
from gatewatch.detect.alibi import has_alibi
from gatewatch.detect.attribution import HookIndex, is_called, only_possible, the_one
from gatewatch.detect.evidence import Evidence
from gatewatch.detect.gate_counts import count
from gatewatch.detect.log_tally import LogFacts, LogTally
from gatewatch.detect.plugin_versions import SessionHooks, Sighting
from gatewatch.detect.tally import Tally
from gatewatch.detect.tracker import Tracker
from gatewatch.detect.trials import found_by_trial
from gatewatch.hook_events import HOOK_EVENTS, holds, is_per_tool, namesakes
from gatewatch.masking import mask
from gatewatch.model.gate import Attribution, Gate, key_of
from gatewatch.model.setup import SHIM_CHECK, HookDef, Setup
from gatewatch.model.trial import Settled
from gatewatch.system.file_view import OURS, FileView

Inferred = dict[tuple[str | None, str], str]
"""The hook that an unnamed gate's latest block has already been laid to, by subagent and gate key."""


class GateJoin:
    def __init__(
        self,
        threads: dict[str | None, Tracker],
        setup: Setup,
        facts: LogFacts,
        inferred: Inferred,
        config: Config,
        since: float,
        trials: Sequence[Settled] = (),
    ) -> None:
        """`since` is when the client started, or else the session."""
        facts = _without_twins(facts, setup)
        self._threads, self._facts, self._inferred, self._config = threads, facts, inferred, config
        tallies = (tally for thread in threads.values() for tally in thread.gates.tallies.values() if tally.hook)
        sightings = [*map(_in_transcript, tallies), *map(_in_log, facts.tallies)]
        self._hooks = SessionHooks(setup, threads[None].project, sightings, since)
        self._since, self._trials = since, trials
        self._sees_all = self._hooks.complete and not (setup.unseen or threads[None].hosted)
        self._found: dict[tuple[str | None, str, object], Evidence] = {}
        self._by_log_name: dict[tuple[str, str | None, str, str], Evidence] = {}
        self._logs_by_name: dict[tuple[str, str], list[LogTally]] = {}
        for log in facts.tallies:
            self._logs_by_name.setdefault((log.source, log.hook), []).append(log)

    def join(self, now: float, alive: bool, view: FileView = OURS) -> list[Evidence]:
        for subagent, thread in self._threads.items():
            for key, tally in thread.gates.tallies.items():
                self._add_tally(subagent, key, tally)
        for log in self._facts.tallies:
            self._logged(log.source, log.subagent, log.event, log.hook, self._logged_definition(log)).logs.append(log)
        for block in self._facts.extra_blocks:
            logs = self._blocking_logs(block.source, block.event, block.hook)
            definition = self._logged_definition(logs[-1]) if logs else None
            self._logged(block.source, block.subagent, block.event, block.hook, definition).extra_blocks.append(block)
        for hook in self._hooks.loaded if alive else ():
            if hook.event in HOOK_EVENTS and not hook.only_while:
                self._evidence(None, hook.event, hook.command, "named", hook)
        for evidence in self._found.values():
            count(evidence, now, self._since if alive else None, view, self._trials)
        return sorted(self._found.values(), key=lambda found: (-found.gate.streak, -found.gate.blocks))

    def _add_tally(self, subagent: str | None, key: str, tally: Tally) -> None:
        if tally.hook == SHIM_CHECK:
            self._evidence(subagent, tally.event, SHIM_CHECK, "named", None).tallies[key] = tally
            return
        hook, names = tally.hook, self._facts.names.get((subagent, key), [])
        attribution: Attribution = "named"
        named = self._named(tally) if hook else []
        # Alibis matter only where there is a choice between hooks.
        witnesses = self._facts.tallies if not hook or named[1:] or (named and self._trials) else ()
        innocent = [log for log in witnesses if has_alibi(log, tally, subagent)]
        cleared = [definition for log in innocent if (definition := self._logged_definition(log))]
        logs = [log for source, name in names for log in self._blocking_logs(source, tally.event, name)]
        logs = [log for log in logs if not has_alibi(log, tally, subagent)]
        logged = [(log.hook, self._logged_definition(log)) for log in logs]
        definition = the_one(_without(named, cleared) or named, hook or "")
        if logged and (definition is None or len(named) > 1):
            # A reason that starts `[word]: ` reads like a name, so a log that knows a configured hook is believed.
            name, known = next((pair for pair in reversed(logged) if pair[1]), logged[-1])
            if hook is None or (known and not named):
                hook, attribution = name, "logged"
            definition = known or definition
        doubted = tally.only_failed and not logged and not self._is_alone(tally)
        attribution = "inferred" if doubted else attribution
        tested = None
        if definition is None and self._trials:
            suspects = _without(named if hook else self._hooks.possible, cleared)
            if tested := found_by_trial(self._trials, subagent, tally, suspects):
                hook, definition, attribution = hook or tested.command, tested, "inferred"
        if hook is None and self._sees_all:
            hook, definition = self._infer(tally, self._inferred.get((subagent, key)), innocent, cleared)
            attribution = "inferred"
        event = definition.event if definition and tally.effect == "wake" else tally.event
        evidence = self._evidence(subagent, event, hook, attribution if hook else "unknown", definition, key)
        evidence.tallies[key] = tally
        evidence.gate.found_by_test |= tested is not None
        evidence.gate.found_by_failure |= doubted
        for log in logs:
            for logged_subagent in (subagent, None):  # Not every log says which subagent called.
                self._by_log_name.setdefault((log.source, logged_subagent, tally.event, log.hook), evidence)

    def _is_alone(self, tally: Tally) -> bool:
        """Whether just one hook can have given its blocks."""
        tools = tally.tools if is_per_tool(tally.event) else []
        return self._sees_all and only_possible(self._hooks.possible, tally.event, tools) is not None

    def _named(self, tally: Tally) -> list[HookDef]:
        if tally.effect == "wake":  # Its notice may name it and not its event.
            return [hook for hook in self._waking(tally.event) if is_called(hook, tally.hook or "")]
        traced = self._hooks.traced(_in_transcript(tally))
        return [traced] if traced else self._hooks.index.named(tally.event, tally.hook or "")

    def _waking(self, event: str) -> list[HookDef]:
        """A wake that names no event is booked as a stop."""
        hooks = (hook for hook in self._hooks.possible if hook.rewakes and not hook.skipped)
        return list({(h.event, h.identity): h for h in hooks if h.event == event or holds(event) == "stop"}.values())

    def _infer(
        self, tally: Tally, earlier: str | None, innocent: list[LogTally], cleared: list[HookDef]
    ) -> tuple[str | None, HookDef | None]:
        """What was inferred when the block was new stands, so that editing settings never shifts it to another hook."""
        if earlier and tally.effect != "wake":
            named = self._hooks.index.named(tally.event, earlier)
            suspects = _without(named, cleared)
            if suspects or not (named or any(log.hook == earlier for log in innocent)):
                return earlier, the_one(suspects, earlier)
        suspects = _without(self._hooks.possible, cleared)
        tools = (tally.tools or tally.crash_tools) if is_per_tool(tally.event) else []
        if tally.effect == "wake":
            waking = _without(self._waking(tally.event), cleared)
            definition = waking[0] if len(waking) == 1 else None
        else:
            definition = only_possible(suspects, tally.event, tools)
        return definition.command if definition else None, definition

    def _blocking_logs(self, source: str, event: str, name: str) -> list[LogTally]:
        """The latest last. There are several where plugins or subagents share a command."""
        events = namesakes(event)
        logs = (log for log in self._logs_by_name.get((source, name), ()) if log.max_streak)
        return sorted((log for log in logs if log.event in events), key=lambda log: (bool(log.streak), log.last_answer))

    def _logged(self, source: str, subagent: str | None, event: str, name: str, definition: HookDef | None) -> Evidence:
        known = self._by_log_name.get((source, subagent, event, name))
        if known and not (definition and known.gate.definition and _without([known.gate.definition], [definition])):
            return known
        return self._evidence(subagent if subagent in self._threads else None, event, name, "logged", definition)

    def _logged_definition(self, log: LogTally) -> HookDef | None:
        if traced := self._hooks.traced(_in_log(log)):
            return traced
        found = self._hooks.index.logged(log.event, log.hook, log.plugin_root)
        if log.source == "shim" and not log.plugin_root:
            # It logs the folder of every hook that has one, unless the hook is wrapped.
            found = [hook for hook in found if hook.wrapper] or [hook for hook in found if not hook.plugin_root]
        return the_one(found, log.hook)

    def _evidence(
        self,
        subagent: str | None,
        event: str,
        hook: str | None,
        attribution: Attribution,
        definition: HookDef | None,
        unnamed_key: str = "",
    ) -> Evidence:
        hook = hook and mask(hook)
        identity = definition.identity if definition else hook or unnamed_key
        if known := self._found.get((subagent, event, identity)):
            # A gate is no surer than the least sure of its blocks.
            if attribution == "inferred":
                known.gate.attribution = attribution
            return known
        rules = self._config.rules_for(event, definition, self._threads[None].project, hook)
        label = said_label(rules)
        key = key_of(event, subagent, identity)
        expected = bool(said_expected(rules))
        gate = Gate(key, event, hook, label, attribution, subagent, definition, expected)
        self._found[subagent, event, identity] = evidence = Evidence(gate, self._threads[subagent])
        return evidence


def _without_twins(facts: LogFacts, setup: Setup) -> LogFacts:
    """The shim logs wrapped hooks that share a line as one, so one's pass would hide the other's block."""
    wrapped = [hook for hook in setup.hooks if hook.wrapper and not hook.skipped]
    logged = ((log.event, log.hook) for log in facts.tallies if wrapped and log.source == "shim")
    index = HookIndex(wrapped)
    if not (twins := {each for each in logged if index.named(*each)[1:]}):
        return facts
    return replace(facts, tallies=[log for log in facts.tallies if (log.event, log.hook) not in twins])


def _in_transcript(tally: Tally) -> Sighting:
    crash = tally.message if tally.deny_is_crash and tally.last_block >= tally.last_crash else tally.crash_message
    return Sighting(max(tally.last_block, tally.last_crash), tally.event, tally.hook or "", crash)


def _in_log(log: LogTally) -> Sighting:
    time = max([log.first_call, log.last_answer, log.last_crash, *log.bypassed.values()])
    return Sighting(time, log.event, log.hook, log.plugin_root)


def _without(hooks: list[HookDef], others: list[HookDef]) -> list[HookDef]:
    identities = {other.identity for other in others}
    return [hook for hook in hooks if hook.identity not in identities]
