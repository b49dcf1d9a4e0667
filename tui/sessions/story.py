"""Why a session is as it is, in words. Each refusal is quoted once."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from gatewatch.hook_events import holds
from gatewatch.model.finding import Finding
from gatewatch.model.gate import Gate
from gatewatch.model.grants import Grant
from gatewatch.model.process import UNNAMED
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from gatewatch.text import one_line, plural, short_count
from gatewatch.times import local_time, short_duration
from gatewatch.tui.folding import folded
from gatewatch.tui.gates.detail import definition_lines, gate_lines
from gatewatch.tui.grants import as_it_stands, reaches
from gatewatch.tui.hosts.scope import state_of
from gatewatch.tui.hosts.wording import stale_line
from gatewatch.tui.next_step import Keys
from gatewatch.tui.sessions.asking import asked
from gatewatch.tui.spans import Hanging, Line, Paragraph, Span, Tone, field, joined
from gatewatch.tui.wording import Home, running_for, short_path, source_of, subagent_title

_TONES: dict[str, Tone] = {"stuck": "stuck", "attention": "attention", "hint": "muted"}
_QUOTE_LINES = 10


def _awaits_its_bypass(session: Session, finding: Finding, grants: Iterable[Grant]) -> bool:
    waiting = (each for each in grants if each.is_bypass and each.result == "pending" and reaches(each, session))
    labels = {grant.label for grant in waiting}
    gates = session.gates_of(finding)
    return bool(gates) and all(labels.intersection(gate.titles) and holds(gate.event) == "call" for gate in gates)


def next_steps(session: Session, grants: Iterable[Grant]) -> list[Finding]:
    """Its worst finding, and what its state asks for without one."""
    steps = session.findings[:1]
    if steps and session.state == "idle" and session.can("resume") and _awaits_its_bypass(session, steps[0], grants):
        action = "A bypass is waiting for the agent's next try. Resume the session, and ask for the call again."
        steps = [replace(steps[0], action=action, command=session.command("resume"))]
    if session.state == "died" and not any(step.command for step in steps):
        steps = [Finding("died", "attention", "", "", "Check its work, and resume it.", session.command("resume"))]
    elif session.state == "waiting" and not any(step.kind == "waiting" for step in steps):
        command = session.command("answer") or session.command("attach")
        steps = [Finding.of("waiting", "", "", "Answer its prompt."), *steps]
        steps[0].command = command
    return steps


class Story:
    def __init__(self, session: Session, gate: Gate | None, snapshot: Snapshot, home: Home, keys: Keys) -> None:
        self._session, self._gate, self._snapshot, self._home, self._keys = session, gate, snapshot, home, keys
        self._steps = next_steps(session, snapshot.grants)
        self._host = state_of(snapshot, session.host)
        self._now = self._host.since if self._host and session.stale else snapshot.time
        """Time stands still for a stale session."""
        self._worst = session.findings[0] if session.findings else None
        self._told: list[str] = []
        self.quote = ""
        """The refusal that it shows."""

    def _folded(self, label: str, body: Line, most: int) -> Hanging:
        return folded(self._keys.keymap, label, body, most)

    def lead(self, brief: bool = False, roomy: bool = True) -> list[Paragraph]:
        """What must be in view on the smallest screen."""
        session, gate = self._session, self._gate
        lines: list[Paragraph] = [field("Stale", stale_line(self._snapshot, session.host))] if session.stale else []
        lines += [Hanging("", _headline(session, self._now), most=5), *self._sight(), *self._right_now()]
        for question in session.questions[:1] if session.alive else ():
            lines += [self._folded(label, text, _QUOTE_LINES) for label, text in asked(question)]
            lines += [field("Then", f"{len(session.questions) - 1} more to answer")] * (len(session.questions) > 1)
        if gate and (gate.message or gate.crash_message):
            crashing = bool(gate.crash_message) and (gate.crash_streak > 0 or not gate.message)
            self.quote = gate.crash_message if crashing else gate.message
            lines += self._quoted("Crash" if crashing else "Refusal", self.quote, _QUOTE_LINES)
        elif self._worst and not session.questions:
            lines += self._evidence(self._worst, 2)
        for step in self._steps[:1]:
            lines += self._advice(step)
        if self._host and session.stale:
            lines.append(self._folded("Next", f"Reach {session.host} again: {self._host.error}", 4))
        if brief:
            task = [self._folded("Task", session.task, 2)] if session.task and not self._steps else []
            return [*lines, *task, self._whereabouts()]
        known = definition_lines(gate.hook, gate.definition, self._home, session.project) if gate else []
        return [*lines, *(replace(each, most=3 if roomy or each is known[0] else 1) for each in known)]

    def rest(self, roomy: bool) -> list[Paragraph]:
        """After `lead`."""
        session, gate, worst = self._session, self._gate, self._worst
        grounds: list[Paragraph] = []
        if gate:
            grounds += [*self._quoted("Refusal", gate.message, 3), *self._quoted("Crash", gate.crash_message, 3)]
        if worst:
            grounds += [*self._evidence(worst), *_cost(worst)]
        if session.turn.retry_phrases:
            phrases = ", ".join(f"“{phrase}”" for phrase in session.turn.retry_phrases)
            grounds.append(field("Retries", [phrases, Span(f" (score {session.turn.retry_score})", "muted")]))
        # The next step may be a finding in other words.
        led = [(step.kind, step.summary, step.subagent) for step in self._steps[:1]]
        others = (each for each in session.findings if (each.kind, each.summary, each.subagent) not in led)
        sections: list[list[Paragraph]] = [
            [*grounds, *(gate_lines(gate, self._keys) if gate else ())],
            *map(self._other_finding, others),
            [*self._facts()],
        ]
        return [line for section in sections if section for line in (*[""] * roomy, *section)]

    def _is_new(self, text: str) -> bool:
        """Evidence has a refusal on one line, cut short, and often after its gate's name."""
        line = one_line(text, 2000).removesuffix("…")
        forms = (line, *(line[len(gate.label) + 2 :] for gate in self._session.gates if line.startswith(gate.label)))
        forms += (line.partition(": ")[2],)
        for told in self._told:
            if any(form == told or (len(form) >= 100 and form in told) for form in forms):
                return False
        self._told.append(line)
        return bool(line)

    def _quoted(self, label: str, text: str, most: int) -> list[Paragraph]:
        return [self._folded(label, text, most)] if self._is_new(text) else []

    def _evidence(self, finding: Finding, most: int | None = None) -> list[Paragraph]:
        if finding.kind == "retry-narration" or (finding.kind == "waiting" and self._session.questions):
            return []
        new = [line for line in finding.evidence[:most] if self._is_new(line)]
        self.quote = self.quote or next(iter(new), "")
        new = [line for line in new if line not in finding.summary or finding.kind != "api-error"]
        return [self._folded(" " if index else "Evidence", line, 3) for index, line in enumerate(new)]

    def _advice(self, finding: Finding) -> list[Paragraph]:
        if self._session.stale:  # It may be long over, and no key would work.
            return []
        keys = self._keys.line(finding, self._session)
        words = [replace(field("Next", self._keys.reword(finding.action)), most=8)] if finding.action else []
        return [*words, field("", keys)] if keys else [*words]

    def _other_finding(self, finding: Finding) -> list[Paragraph]:
        if finding is self._worst:  # The headline has told it.
            return self._advice(finding)
        where = f" (subagent {subagent_title(self._session, finding.subagent)})" if finding.subagent else ""
        line = [Span(finding.kind, _TONES[finding.severity]), Span(f" {finding.summary}{where}")]
        if finding.severity == "hint":
            return [field("Hint", line)]
        told = [field("Also", line), field("", finding.explanation)]
        return [*told, *self._evidence(finding), *_cost(finding), *self._advice(finding)]

    def _sight(self) -> Iterator[Paragraph]:
        session = self._session
        if session.container:
            yield field("Container", "Its name is not known" if session.container == UNNAMED else session.container)
        if session.out_of_sight:
            yield self._folded("Unseen", Span(session.out_of_sight, "attention"), 3)
        if session.inferred:
            yield self._folded("Inferred", Span(" ".join(session.inferred.values()), "muted"), 2)
        if self._host and self._host.read_only and self._steps and not session.stale:
            yield field("Read-only", f"No key acts on {session.host} from here; act on that host itself")

    def _right_now(self) -> Iterator[Paragraph]:
        session, now = self._session, self._now
        if until := self._snapshot.snoozed.get(session.id):
            yield field("Snoozed", Span(f"No alerts until {local_time(until, '%a %H:%M')}", "attention"))
        if session.id in self._snapshot.dismissed:
            yield field("Dismissed", "It is listed only with the old sessions")
        if not session.alive:
            return
        for grant in self._snapshot.grants:
            if reaches(grant, session):
                yield self._folded("Grant", as_it_stands(grant, self._snapshot), 3)
        for gate in session.gates:
            if gate.expected and gate.streak:
                yield field("Loop", joined([gate.label, gate.progress, "expected, so it raises no finding"]))
            if seconds := running_for(gate, now):
                words = f"{gate.event} {gate.label} has not answered for {short_duration(seconds)}"
                yield field("Running", Span(words, "attention"))

    def _whereabouts(self) -> Paragraph:
        session, gate = self._session, self._gate
        process = session.process if session.alive else None
        running = [f"pid {process.pid}", f"tmux {process.tmux}" if process.tmux else ""] if process else []
        if gate and gate.hook:
            script = (
                gate.hook.replace('"', "").replace("${CLAUDE_PLUGIN_ROOT}/", "").replace("$CLAUDE_PROJECT_DIR/", "")
            )
            source = source_of(gate.definition, self._home, session.project)
            label, facts = "Hook", [Span(script), Span(source, "muted")]
        else:
            label, facts = "Project", [Span(short_path(session.project, self._home))]
        return replace(field(label, joined([*facts, *(Span(each, "muted") for each in running)])), wrap=False)

    def _facts(self) -> Iterator[Paragraph]:
        session = self._session
        turn, process, cap = session.turn, session.process, session.cap
        if session.task:
            yield self._folded("Task", session.task, 3)
        if turn.number:
            started = f"since {local_time(turn.started)}" if turn.started else ""
            spent = [plural(turn.failures, "failure"), f"{short_count(turn.tokens)} tokens"]
            capped = f"cap {cap.count}/{cap.limit or '∞'}" if cap.count else ""
            yield field("Turn", joined([str(turn.number), started, *spent, capped]))
        for ending in session.unchecked[-3:]:
            yield field("Unchecked", f"At {local_time(ending.time)} {ending.words}")
        if session.subagents:
            running = sum(subagent.state == "working" for subagent in session.subagents)
            yield field("Subagents", f"{len(session.subagents)}, {running} running")
        if process and session.alive:
            children = plural(len(process.children), "child", "children") if process.children else ""
            place = f"tmux {process.tmux}" if process.tmux else "headless" if process.headless else ""
            load = [f"{process.cpu:.0f}% CPU" if process.cpu is not None else ""]
            load += [f"{short_count(process.memory)}B"] if process.memory else []
            yield field("Process", joined([f"pid {process.pid}", place, children, *load]))
        main = short_path(session.repository, self._home) if session.repository not in ("", session.project) else ""
        where = [session.branch and f"branch {session.branch}", main and f"repository {main}"]
        yield field("Project", joined([short_path(session.project, self._home), *where]))
        yield field("Session", joined([session.name, session.id, f"{session.agent} {session.version}"]))


def _cost(finding: Finding) -> list[Paragraph]:
    words = f"{short_count(finding.tokens)} tokens since {local_time(finding.since)}"
    return [field("Cost", words)] if finding.tokens else []


def _headline(session: Session, now: float) -> Line:
    finding = session.findings[0] if session.findings else None
    if session.state == "died":
        died = Span(f"Its process vanished in mid-turn; its last record is from {local_time(session.last_activity)}. ")
        return [died, finding.summary if finding else ""]
    if (mark := session.silent_pass) and not (finding and finding.severity != "hint"):
        return f"{mark.words.capitalize()}, so its gate never checked the work."
    if finding and not (finding.severity == "hint" and session.state == "waiting"):
        return [Span(finding.summary, "strong"), f" {finding.explanation}"]
    if session.turn.ending == "operator":
        return "An operator ended the turn, so its gates never checked the work."
    if session.state == "waiting":
        return Span("The session is waiting for a person.", "strong")
    quiet = now - session.last_activity
    last = f" Last active {short_duration(quiet)} ago." if session.last_activity and quiet >= 60 else ""
    return [f"{session.state.capitalize()}, with no findings.", Span(last, "muted")]
