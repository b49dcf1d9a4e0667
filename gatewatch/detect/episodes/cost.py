"""Charges tokens and time to a thread's latest refusals, and notes what the agent did next."""

from msgspec import Struct

from gatewatch.model.refusal import RefusalCost

NEAR = 5
"""Replies after a refusal within which the agent is taken to be still dealing with it."""
_MOST_STEPS = 4
_MOST_SHARERS = 32


class CostMeter(Struct):
    """The time after the refusals of one reply. They share its cost evenly."""

    session: str
    refusals: list[str]
    reply: int
    time: float
    tokens_at_start: int
    holds_turn: bool
    """A blocked stop, which is the cause of all the work that follows it."""
    replies: int = 0
    tokens: int = 0
    seconds: float = 0.0
    steps: list[str] = []
    followed_by: str = ""
    changed: bool = False

    def share_with(self, refusal_id: str) -> None:
        if len(self.refusals) < _MOST_SHARERS:
            self.refusals.append(refusal_id)
            self.changed = True

    def charge(self, time: float, tokens: int) -> None:
        cost = max(self.tokens, tokens - self.tokens_at_start), max(self.seconds, round(time - self.time, 3))
        if cost != (self.tokens, self.seconds):
            self.tokens, self.seconds = cost
            self.changed = True

    @property
    def wants_steps(self) -> bool:
        return 0 < self.replies <= NEAR and len(self.steps) < _MOST_STEPS

    def note(self, step: str) -> None:
        self.steps.append(step)
        self.changed = True

    def costs(self) -> list[RefusalCost]:
        sharers, reaction = len(self.refusals), "\n".join(self.steps)
        share, spare = divmod(self.tokens, sharers)
        return [
            RefusalCost(
                refusal, self.session, share + (place < spare), self.seconds / sharers, reaction, self.followed_by
            )
            for place, refusal in enumerate(self.refusals)
        ]
