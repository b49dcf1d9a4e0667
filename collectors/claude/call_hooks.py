"""What hooks said about a call before its result, which the result itself leaves out."""

from msgspec import Struct

from gatewatch.collectors.claude.denials import Denial
from gatewatch.masking import mask_start
from gatewatch.model.stand_ins import is_stand_in


def kept_message(message: str) -> str:
    return mask_start(message.strip(), 2000)


class CallHooks(Struct, omit_defaults=True):
    """Its text is masked, since this is stored."""

    askers: list[str | None] = []
    """The hooks that answered `ask`."""
    messages: list[str] = []
    """System messages, which are the reason where a deny gives none."""
    harmless: list[str] = []
    """Those of hooks that let the call pass."""
    at_permission: bool = False
    """A PermissionRequest hook denied it."""

    def applied_to(self, denial: Denial | None) -> Denial | None:
        if denial is None:
            return None
        if denial.kind == "hook" and self.at_permission:
            denial = denial._replace(event="PermissionRequest")
        if denial.unanswered and (self.askers or denial.kind == "hook"):
            # Nobody was there to answer, so the hook's question refused the call.
            hook = self.askers[0] if len(set(self.askers)) == 1 else None
            denial = Denial("hook", denial.message, "PreToolUse", hook)
        if denial.kind == "hook" and self.messages and is_stand_in(denial.message):
            denial = denial._replace(message="\n".join(self.messages))
        return denial
