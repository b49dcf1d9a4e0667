"""A finished session as it is stored: with no secret in its hooks' definitions. Acting needs the true ones back."""

from collections.abc import Iterable
from functools import lru_cache

import msgspec
from msgspec.structs import astuple, replace

from gatewatch.masking import MASK, mask_within
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef

_decode = msgspec.msgpack.Decoder(Session).decode


def encode(session: Session) -> bytes:
    gates = [replace(gate, definition=gate.definition and masked_hook(gate.definition)) for gate in session.gates]
    return msgspec.msgpack.encode(replace(session, gates=gates))


def decode(view: bytes | None) -> Session | None:
    try:
        return _decode(view) if view else None
    except msgspec.DecodeError:
        return None


def lacks_secrets(session: Session) -> bool:
    return any(_is_masked(gate.definition) for gate in session.gates)


def rejoin(session: Session, hooks: Iterable[HookDef]) -> None:
    """Put back the definitions that were masked. One that the settings no longer settle is unknown."""
    configured: dict[tuple[str, ...], dict[str, HookDef]] = {}
    for hook in hooks:
        configured.setdefault(_identity(masked_hook(hook)), {})[hook.command] = hook
    for gate in session.gates:
        if gate.definition and _is_masked(gate.definition):
            alike = list(configured.get(_identity(gate.definition), {}).values())
            gate.definition = alike[0] if len(alike) == 1 else None


def _identity(hook: HookDef) -> tuple[str, ...]:
    return hook.event, hook.source, hook.command, hook.plugin_root


def _is_masked(hook: HookDef | None) -> bool:
    return hook is not None and MASK in repr(hook)


@lru_cache(maxsize=1024)
def masked_hook(hook: HookDef) -> HookDef:
    hook = replace(hook, filled=MASK, aliases=()) if hook.filled else hook
    return HookDef(*mask_within(astuple(hook)))
