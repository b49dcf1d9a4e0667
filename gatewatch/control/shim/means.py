"""The shim as a means: it answers for a hook at each call, or places the hook's bypass file around the call."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.means import Call
from gatewatch.control.grants.token_file import TokenFile
from gatewatch.control.shim import rules
from gatewatch.control.shim.rules import ShimRule
from gatewatch.model.session import Session
from gatewatch.paths import Paths


class Shim(TokenFile):
    """A subclass says how a client comes to run it."""

    sees_calls = True

    def __init__(self, paths: Paths, its_rules: Sequence[ShimRule] = (), readers: Sequence[Session] = ()) -> None:
        """`readers` are the sessions in which a hook looks at the grant's bypass file."""
        super().__init__(paths)
        self._rules, self._readers = its_rules, readers

    def open(self, entry: Entry) -> None:
        rules.open_rules(self.paths, entry, self._rules)

    def finish_opening(self, entry: Entry) -> None:
        from gatewatch.control.shim.running_calls import mark_running_calls

        if entry.token:
            mark_running_calls(self.paths, entry.token, [rule.hook for rule in self._rules], self._readers)
            with suppress(FileNotFoundError):  # It has expired or been revoked meanwhile.
                rules.supply_token(self.paths, entry)

    def undo(self, entry: Entry, projects: Iterable[str] = ()) -> None:
        """A token goes before its rules, which keep other sessions clear of it."""
        try:
            rules.withhold_token(self.paths, entry.grant.id)
            super().undo(entry, projects)
        finally:
            self.shut(entry.grant.id)

    def likely_cause(self, entry: Entry, session: Session) -> str:
        return "the shim is in force, but the calls that block do not match the grant; another hook may be the one"

    def calls(self, grant_id: str) -> list[Call]:
        return rules.read_calls(self.paths, grant_id)

    def open_ids(self) -> list[str]:
        return rules.open_ids(self.paths)

    def shut(self, grant_id: str, forget: bool = False) -> None:
        rules.shut_rules(self.paths, grant_id)
        if forget:
            rules.clear_away(self.paths, grant_id)
