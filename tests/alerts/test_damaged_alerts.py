"""Damage to what alerts keep in the database stops no delivery."""

from contextlib import closing

import pytest

from gatewatch.alerts.delivery import Alerter
from gatewatch.alerts.endpoints import Endpoint
from gatewatch.config.overnight import AlertsConfig
from gatewatch.store import database
from gatewatch.store.shared_state import SharedState
from gatewatch.system.event_log import Log
from tests.alerts.night import START, after, snapshot, storm


@pytest.mark.slow(but_one_in=3)
@pytest.mark.parametrize("damaged", [b"\xc1garbage", b"\x92\x01", b"\x81\xa1a\x01", b"", "words", 7])
def test_a_damaged_alert_is_replaced_and_damaged_marks_are_taken_anew(paths, webhook, damaged):
    log = Log(print)
    alerter = Alerter(AlertsConfig(), [Endpoint(webhook.url, 5)], SharedState(paths, log), log)
    for worker in alerter.workers:
        worker.stop()
        worker.join(30)
    alerter.observe(snapshot(1, storm(streak=10)))
    with closing(database.connect(paths.database)) as db:
        assert db.execute("UPDATE alerts_outbox SET alert = ?", (damaged,)).rowcount
        assert db.execute("UPDATE alerts_told SET gates = ?", (damaged,)).rowcount
    alerter.observe(snapshot(2, storm(streak=10)))
    alerter.observe(snapshot(3, after(storm(streak=10), streak=0, last_pass=START + 3)))
    for _ in range(2):
        alerter.couriers[0].step()
    assert webhook.titles() == ["An alert could not be read", "Cleared: review.sh passed in shop · a"]
