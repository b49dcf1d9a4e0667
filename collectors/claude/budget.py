"""Tells when `--max-budget-usd` has ended a run. The client writes no record that says so."""

from msgspec import Struct

from gatewatch.collectors.base import Record


class Budget(Struct, gc=False):
    total: float = 0.0
    used: float = 0.0
    step: float = 0.0
    """What the latest reply with a known price cost."""
    unpaid: bool = False
    """A reply has called a tool since `used` was written."""

    def note(self, attachment: Record) -> None:
        used = float(attachment["used"])
        self.total, self.used, self.step, self.unpaid = float(attachment["total"]), used, used - self.used, False

    def is_spent_at(self, record: Record) -> bool:
        """The client writes these two as it exits. Older ones give no last figure, so the reply before stands in."""
        if record.get("type") == "cost-state":
            return self.unpaid and float(record["totalCostUSD"]) >= self.total
        return self.unpaid and record.get("type") == "last-prompt" and self.used + self.step >= self.total
