"""This machine with far ones, over the real `gatewatch serve`."""

from gatewatch.control.requests import Snooze
from tests.support.machines import followed
from tests.support.rig import wait_for


def test_a_far_session_stays_while_its_link_is_cut_and_is_fresh_again_afterwards(paths, machines):
    far = machines()
    chat = far.chat()
    with followed(paths) as fleet:

        def seen():
            return [(each.host, each.stuck, each.stale) for each in fleet.snapshot.sessions]

        assert wait_for(lambda: seen() == [("build", False, False)], 30)
        chat.blocked_stops(6)
        assert wait_for(lambda: seen() == [("build", True, False)], 30)
        (session,) = fleet.snapshot.sessions
        assert "snoozed" in fleet.execute(fleet.plan(Snooze(session.id, 60)).ticket).message
        far.cut()
        assert wait_for(lambda: seen() == [("build", True, True)], 30)
        assert all("does not answer" in why_not for why_not in fleet.snapshot.sessions[0].offers.values())
        far.unplugged.unlink()
        assert wait_for(lambda: seen() == [("build", True, False)], 30)
        assert list(fleet.snapshot.snoozed) == [session.id]
