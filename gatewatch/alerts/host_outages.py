"""When to say that hosts are down, and that they are back. Hosts that go or come together share an alert. Pure."""

from collections.abc import Sequence
from math import inf

from gatewatch.alerts import message
from gatewatch.alerts.decision import Decision, is_ahead
from gatewatch.alerts.links import Link
from gatewatch.config.overnight import AlertsConfig
from gatewatch.store.alerts import Told

_DOWN, _BACK = "host-down", "host-back"
"""A host has the first row while it is told as down. The second counts its returns, in `reminders`."""
_FIRST_PROOF, _LONGEST_PROOF = 300.0, 3600.0
"""How long a host that has been lost again must answer before it is called back. It doubles each time."""
_CALM = 2 * _LONGEST_PROOF
"""So long after its last return, an outage is a first one."""


class HostOutages:
    def __init__(self, links: Sequence[Link], told: dict[str, Told], config: AlertsConfig, now: float) -> None:
        self._links, self._config, self._now = links, config, now
        self._down, self._back = (
            {link.state.name: row for link in links if (row := told.get(f"{kind}/{link.state.name}"))}
            for kind in (_DOWN, _BACK)
        )

    def decide(self, result: Decision) -> None:
        rows = (*self._down.values(), *self._back.values())
        if ahead := [row._replace(told=self._now) for row in rows if is_ahead(row, self._now)]:
            result.save += ahead
        else:
            self._losses(result)
            self._returns(result)

    def _quiet_for(self, rows: dict[str, Told]) -> float:
        return self._now - max((row.told for row in rows.values()), default=-inf)

    def _row(self, kind: str, name: str, count: int) -> Told:
        return Told(f"{kind}/{name}", "", kind, self._now, count, None)

    def _losses(self, result: Decision) -> None:
        config, now, quiet_for = self._config, self._now, self._quiet_for(self._down)
        down = [link for link in self._links if link.state.down]
        new = [link for link in down if link.state.name not in self._down]
        known = {link.state: row for link in down if (row := self._down.get(link.state.name))}
        if any(link.troubled_for >= config.after for link in new) and quiet_for >= config.group:
            states = [link.state for link in new]
            returns = [row for state in states if (row := self._back.get(state.name))]
            again = [row for row in returns if now - row.told < _CALM]
            result.alerts.append(message.hosts_down(states, now, again=len(again) == len(states)))
            result.save += [self._row(_DOWN, state.name, 0) for state in states]
            result.forget += [row.occurrence for row in returns if row not in again]
        elif 0 < config.remind <= quiet_for and any(row.reminders < config.reminders for row in known.values()):
            result.alerts.append(message.hosts_down(list(known), now, reminder=True))
            result.save += [row._replace(told=now, reminders=row.reminders + 1) for row in known.values()]

    def _returns(self, result: Decision) -> None:
        back = [link for link in self._links if link.state.reachable and link.state.name in self._down]
        back = [link for link in back if self._has_proved_itself(link)]
        if (
            any(link.up_for >= self._config.after for link in back)
            and self._quiet_for(self._back) >= self._config.group
        ):
            names = [link.state.name for link in back]
            still_down = sum(link.state.down for link in self._links)
            result.alerts.append(message.hosts_back(names, still_down, self._now))
            result.save += [self._row(_BACK, name, self._returns_of(name) + 1) for name in names]
            result.forget += [self._down[name].occurrence for name in names]

    def _returns_of(self, name: str) -> int:
        return self._back[name].reminders if name in self._back else 0

    def _has_proved_itself(self, link: Link) -> bool:
        if (returns := self._returns_of(link.state.name)) <= 0:
            return True
        # Another watcher may have lost it just now, though this one has had it all along.
        steady_for = min(link.up_for, self._now - self._down[link.state.name].told)
        return steady_for >= min(_FIRST_PROOF * 2.0 ** min(returns - 1, 10), _LONGEST_PROOF)
