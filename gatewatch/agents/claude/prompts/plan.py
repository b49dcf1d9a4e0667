"""Plans the operator's answer to a prompt at which a hook waits."""

from pathlib import Path

from gatewatch.agents.claude.prompts.delivery import deliver
from gatewatch.agents.claude.prompts.offers import open_prompts
from gatewatch.agents.claude.prompts.rivals import why_not_allow
from gatewatch.collectors.claude.prompt_files import Asking, Reply
from gatewatch.control import answering
from gatewatch.control.answering import Behavior, refuse_allow
from gatewatch.control.plan import Context, Outcome, Plan
from gatewatch.control.requests import Answer
from gatewatch.errors import GatewatchError
from gatewatch.model.session import Session


def _recheck(context: Context, session: Session, asking: Asking) -> None:
    """With the settings as they are now."""
    collector = context.driver(session).collector(Path(session.config_dir))
    presence = next((each for each in collector.presences() if each.session == session.id and each.alive), None)
    if presence is None:
        raise GatewatchError(f"{session.title} has ended, so nothing was sent")
    refuse_allow(why_not_allow(session, collector.setup(presence.project, presence), asking, context.paths.data_dir))


def plan_answer(context: Context, session: Session, request: Answer) -> Plan:
    prompts = open_prompts(context.paths, session)

    def send(context: Context, question: str, behavior: Behavior, words: list[str]) -> Outcome:
        asking = next(asking for asking, _ in prompts if asking.id == question)
        if behavior == "allow":
            _recheck(context, session, asking)
        return deliver(context.paths, asking, Reply(asking.digest, behavior, words))

    return answering.plan_answer(context, session, request, [question for _, question in prompts], send)
