"""Interrupts, steers or starts the turn of one thread. A request names its turn, so it cannot reach a later one."""

import time

from gatewatch.agents.codex.daemon import notes
from gatewatch.collectors.codex.daemon import shapes
from gatewatch.collectors.codex.daemon.link import PATIENCE, DaemonError, Declined, Link, connected
from gatewatch.collectors.codex.daemon.threads import status_of
from gatewatch.control.next_turn import NextTurn, checked_words, limit_warnings
from gatewatch.control.plan import Context, Outcome, Plan
from gatewatch.errors import GatewatchError
from gatewatch.model.session import Session
from gatewatch.text import OWN_MARK, one_line, plural


def unconfirmed(error: DaemonError) -> Outcome:
    return Outcome(f"It was sent, but {error}. It may yet take effect, so look before you try again.", result="pending")


def steer(link: Link, thread: str, turn: str, text: str) -> None:
    link.ask("turn/steer", shapes.Shape, threadId=thread, expectedTurnId=turn, input=[{"type": "text", "text": text}])


def _latest_turns(link: Link, session: Session) -> list[shapes.Turn]:
    return link.ask("thread/turns/list", shapes.Turns, threadId=session.id, limit=2, itemsView="notLoaded").data


def _running_turn(session: Session) -> str:
    with connected(session.config_dir) as link:
        turns = _latest_turns(link, session) if status_of(link, session.id).type == "active" else []
    if not (turns and turns[0].status == "inProgress"):
        raise GatewatchError(f"the Codex daemon runs no turn of {session.title} itself, so nothing was sent")
    return turns[0].id


def _check_turn(link: Link, session: Session, turn: str) -> None:
    if [(each.id, each.status) for each in _latest_turns(link, session)[:1]] != [(turn, "inProgress")]:
        raise GatewatchError(f"that turn of {session.title} has ended meanwhile, so nothing was sent")


def _subagent_warnings(session: Session) -> list[str]:
    working = sum(each.state == "working" for each in session.subagents)
    return [f"It does not reach the {plural(working, 'subagent')} at work in this session."] if working else []


def plan_interrupt(session: Session) -> Plan:
    turn = _running_turn(session)

    def apply(_: Context) -> Outcome:
        with connected(session.config_dir) as link:
            _check_turn(link, session, turn)
            try:
                link.ask("turn/interrupt", shapes.Shape, threadId=session.id, turnId=turn)
                return _how_it_ended(link, session, turn)
            except Declined:
                raise
            except DaemonError as error:
                return unconfirmed(error)

    change = "Ask the Codex daemon to end this session's turn, as Esc does; its other sessions go on"
    title, warnings = f"Interrupt {session.title}", _subagent_warnings(session)
    return Plan("interrupt", title, [change], [session.label], apply, warnings, [session.id], f"turn {turn}")


def _how_it_ended(link: Link, session: Session, turn: str) -> Outcome:
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        status = next((each.status for each in _latest_turns(link, session) if each.id == turn), "inProgress")
        if status == "interrupted":
            return Outcome(f"The turn of {session.title} was interrupted.")
        if status != "inProgress":
            return Outcome(f"The turn of {session.title} had just ended by itself.", result="no effect")
        time.sleep(0.1)
    return Outcome(
        f"The daemon took the request, but the turn of {session.title} is not seen to end.", result="pending"
    )


def plan_note(session: Session, text: str) -> Plan:
    words, turn = checked_words(text), _running_turn(session)
    marked = f"{OWN_MARK} Note from the operator: {words}"

    def apply(context: Context) -> Outcome:
        with connected(session.config_dir) as link:
            _check_turn(link, session, turn)
            note = notes.about_to_send(session, turn, marked)
            try:
                steer(link, session.id, turn, marked)
            except Declined:
                raise
            except DaemonError as error:
                notes.keep(context.paths, note)
                return unconfirmed(error)
        return notes.outcome(context.paths, note, session.title)

    change = f"Tell the agent once, through the Codex daemon, before its next reply: {one_line(words, 300)}"
    warnings = ["It changes no verdict. It lapses when this turn ends.", *_subagent_warnings(session)]
    title = f"Note to {session.title}"
    return Plan("note", title, [change], [session.label], apply, warnings, [session.id], f"turn {turn}", words)


def plan_wake(context: Context, session: Session, prompt: str) -> Plan:
    words, turn = checked_words(prompt), NextTurn(context, session)

    def apply(_: Context) -> Outcome:
        turn.check_at_rest()
        with connected(session.config_dir) as link:
            if (status := status_of(link, session.id).type) in ("active", "notLoaded"):
                since = "been given other work" if status == "active" else "ended"
                raise GatewatchError(f"{session.title} has {since} meanwhile, so nothing was sent")
            try:
                # With no setting of ours, the turn keeps the thread's model, sandbox and approvals.
                link.ask("turn/start", shapes.Shape, threadId=session.id, input=[{"type": "text", "text": words}])
            except Declined:
                raise
            except DaemonError as error:
                return unconfirmed(error)
        return turn.outcome(words, "The daemon has them, so do not send them again.")

    change = f"Start a turn through the Codex daemon, with: {one_line(words, 300)}"
    warnings = limit_warnings(context, session)
    if words.startswith(("/", "!")):
        warnings.append("The words reach the model as text. The client runs no command in them.")
    title = f"Resume {session.title}"
    return Plan("resume", title, [change], [session.label], apply, warnings, [session.id], reason=words)
