"""What makes a test differ from the client's own call, or its pass worthless."""

import os
from collections.abc import Iterator

from gatewatch.collectors.hook_text import hook_text
from gatewatch.control.hook_runner import live_environment
from gatewatch.control.plan import Context
from gatewatch.control.trial.subject import Subject
from gatewatch.detect.gate_names import session_label
from gatewatch.detect.trials import is_loop
from gatewatch.masking import mask
from gatewatch.model.setup import HookDef

_OFF = ("", "0", "false", "no", "off")


def label_of(subject: Subject, hook: HookDef) -> str:
    return subject.gate.label if subject.gate.definition else session_label(subject.session, hook)


def held_open(context: Context, subject: Subject) -> list[str]:
    """The bypass files and off switches that are in place."""
    session, config, found = subject.session, context.config, []
    for hook in subject.hooks:
        recipes = [recipe for recipe in config.recipes.in_use if recipe.defines(hook)]
        tokens = [config.token_of(hook, session.project, subject.gate.hook)]
        tokens += [os.path.join(session.project, os.path.expanduser(each.token)) for each in recipes if each.token]
        found += [
            f"The bypass file {token} is in place, so a pass proves nothing, and the hook may use the file up."
            for token in tokens
            if token and os.path.lexists(token)
        ]
        env = context.driver(session).hook_environment(session, hook)
        switches = [each.disable_env for each in recipes]
        switches += [each.disable_env for each in config.supervisor if each.owns(hook)]
        for name, exact, value in (switch.partition("=") for switch in switches if switch):
            if env.get(name) == value if exact else env.get(name, "").strip().lower() not in _OFF:
                found.append(f"The off switch {name} is set, so a pass proves nothing.")
    return list(dict.fromkeys(found))


def reads_transcript(context: Context, subject: Subject) -> bool:
    home = str(context.paths.home)
    texts = (hook_text(hook, subject.session.project, home) for hook in subject.hooks)
    return any(name in text for text in texts for name in ("transcript_path", "transcriptPath"))


def differences(context: Context, subject: Subject, hooks: list[HookDef]) -> Iterator[str]:
    """`hooks` are those that are run."""
    session, gate, _ = subject
    if not live_environment(session):
        why = "The client's environment cannot be read" if session.alive else "The session's environment is gone"
        yield f"{why}, so the hook gets gatewatch's own, with the settings' on top."
    if reads_transcript(context, subject):
        yield "The hook seems to read the transcript, which has moved on since that call."
    for hook in hooks:
        if hook.condition:
            yield f"The client runs {label_of(subject, hook)} only if {mask(hook.condition)} fits; this runs it anyway."
        if hook.only_while and not gate.definition:
            yield f"The client runs {label_of(subject, hook)} only while the {hook.only_while} is active."
    if any(each.opens_a_gate and each.reaches(session.id) for each in context.snapshot.grants):
        yield "The hook itself is run, whatever grant is in force, and the shim counts no call."
    if is_loop(gate):
        yield f"{gate.label} is a loop: it may count each run as a round, or end the loop."
