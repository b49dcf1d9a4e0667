"""Tells whether what `test-gate` once showed is still about the same refusal and the same hook."""

from collections.abc import Iterable
from hashlib import sha256

from gatewatch.config.recipes import shipped
from gatewatch.detect.tally import Tally
from gatewatch.masking import mask
from gatewatch.model.gate import Gate
from gatewatch.model.setup import HookDef
from gatewatch.model.trial import Settled
from gatewatch.text import normalise, without_own_words


def is_loop(gate: Gate) -> bool:
    """A deliberate loop counts each run of its hook as a round."""
    return bool((recipe := shipped().get(gate.recipe)) and recipe.loop)


def words_digest(message: str) -> str:
    return _digest(normalise(mask(without_own_words(message))))


def hook_digest(hook: HookDef | None) -> str:
    return _digest((hook.event, hook.identity)) if hook else ""


def _digest(value: object) -> str:
    return sha256(ascii(value).encode()).hexdigest()[:20]


def _about(trials: Iterable[Settled], subagent: str | None, event: str, message: str) -> list[Settled]:
    """Newest first."""
    near = [each for each in trials if (each.subagent, each.event) == (subagent, event)]
    return [each for each in reversed(near) if each.words == words_digest(message)]


def found_by_trial(
    trials: Iterable[Settled], subagent: str | None, tally: Tally, hooks: list[HookDef]
) -> HookDef | None:
    """The hook that alone gave this refusal. Once it is edited, that says nothing of later refusals."""
    for each in _about(trials, subagent, tally.event, tally.message):
        if each.found and not (each.edited and tally.last_block > each.last_block):
            twins = [hook for hook in hooks if hook_digest(hook) == each.hook and not hook.skipped]
            return max(twins, key=lambda hook: (hook.scope == "managed", not hook.only_while), default=None)
    return None


def standing_trial(trials: Iterable[Settled], gate: Gate, call: str) -> Settled | None:
    """`call` is the one that the gate refused last. A guard was shown only of the call that was tested.

    A later refusal outdates a pass, and a pass before that refusal outdates the rest.
    """
    for each in _about(trials, gate.subagent, gate.event, gate.message)[:1]:
        guards = each.diagnosis == "guarding"
        outdated = each.passes or (call != each.call if guards else gate.last_pass > each.last_block)
        if each.hook == hook_digest(gate.definition) and not each.edited:
            return None if outdated and gate.last_block > each.last_block else each
    return None
