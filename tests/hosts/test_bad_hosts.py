"""Far ends that send what no gatewatch does."""

import json
import random
import re
import time
import tracemalloc

import pytest
from click.testing import CliRunner
from msgspec import inspect
from msgspec.structs import replace

from gatewatch.cli.main import cli
from gatewatch.control.requests import Attach, Outcome, Preview, Snooze
from gatewatch.errors import UnknownOutcome, Unreachable
from gatewatch.hosts import queries
from gatewatch.hosts.far import connection, mirror
from gatewatch.hosts.wire import messages
from gatewatch.hosts.wire.arrival import Arrival
from gatewatch.hosts.wire.changes import Sent
from gatewatch.hosts.wire.codec import MOST_BYTES, answer_type, encode
from gatewatch.hosts.wire.messages import Changes
from gatewatch.hosts.wire.replies import NOT_ANSWERED
from gatewatch.model.finding import SEVERITY, Finding
from gatewatch.model.questions import question_about
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from tests.support.links import Mock, following, remote
from tests.support.machines import add_to_config, followed, open_fleet
from tests.support.made_up import Maker
from tests.support.rig import wait_for
from tests.tui.harness import dashboard

ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b31m\u202e[/bold]\r"
ABSURD = {
    inspect.StrType: ["", "s0", "s1", "Stop", "claude-code", ESCAPES, "a\nb", "long " * 200],
    inspect.IntType: [0, 1, -1, 10**30, -(10**30)],
    inspect.FloatType: [0.0, -1.0, 1e-300, 1e300, -1e300, time.time()],
    inspect.AnyType: [None, ESCAPES, 10**30, [[{"": -1e300}]]],
}
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


def whole(*sessions, **fields):
    return encode(Sent().changes(Snapshot(1, list(sessions), **fields)))


def session(**fields):
    return Session("s0", "claude-code", "/shop", "", "working", **fields)


def nested(depth):
    asked = question_about("Tool", {"deep": "HERE"})
    return whole(session(questions=[replace(asked, words="?")])).replace(b'"HERE"', b"[" * depth + b"]" * depth)


def absurd(seed):
    """It has the right types and nothing else: its ids lead nowhere, and its numbers and texts are extreme."""
    chance = random.Random(seed)
    maker = Maker(chance, ABSURD)

    def of_known_kinds(thread):
        return replace(thread, findings=[replace(each, kind=chance.choice([*SEVERITY])) for each in thread.findings])

    made = (of_known_kinds(replace(maker.make(Session), id=f"s{number}")) for number in range(6))
    sessions = [replace(each, subagents=[*map(of_known_kinds, each.subagents)]) for each in made]
    return encode(Sent().changes(replace(maker.make(Snapshot), sessions=sessions)))


def absurd_host(scratch, seed):
    """Its answers are absurd too."""
    maker = Maker(random.Random(seed), ABSURD)
    asked = (query for query in Maker().one_of_each(queries.Query) if not isinstance(query, NOT_ANSWERED))
    answers = {type(query).__name__: encode(maker.make(answer_type(query))).decode() for query in asked}
    script = f"serve(DATA, lambda call: {answers!a}[call['body']['type']].encode())"
    return Mock(scratch, script, data=absurd(seed))


def run(*arguments):
    return CliRunner().invoke(cli, arguments, catch_exceptions=False)


UNACCEPTABLE = {
    "garbage": b"\xff\x00" + ESCAPES.encode(),
    "no message": b"[1]",
    "nested": nested(200_000),
    "huge float": whole(session(started=7.0)).replace(b"7.0", b"1e999"),
    "huge integer": whole(session(tokens=7)).replace(b":7", b":" + b"9" * 9000),
    "wrong type": whole(session(tokens="many")),
    "missing fields": b'{"type":"Changes","whole":true,"sessions":{"s0":{"tokens":1}}}',
    "odd id": whole(session()).replace(b'"s0"', b'"\\u001b[2J"'),
    "unknown finding": whole(session(findings=[Finding.of("lockout", "", "")])).replace(b"lockout", b"new"),
    "too many sessions": encode(Changes(True, sessions={str(number): {} for number in range(20_001)})),
    "too many values": b'{"type":"Changes","whole":true,"gone":[' + b'"",' * 2_000_000 + b'""]}',
}  # fmt: skip


@pytest.mark.slow
def test_what_cannot_be_accepted_takes_only_its_own_host_down(paths, scratch, chat):
    mocks = {name.replace(" ", "-"): data for name, data in UNACCEPTABLE.items()} | {"good": nested(200)}
    for name, data in mocks.items():
        add_to_config(paths, Mock(scratch, "serve(DATA)", name, data).block())
    shown, listed = run("status", "--check"), json.loads(run("status", "--json").stdout)
    assert shown.exit_code == 3 and not CONTROLS.search(shown.output)
    assert {each["id"] for each in listed["sessions"]} == {chat.id, "s0"}
    assert [each["name"] for each in listed["hosts"] if "cannot accept" not in (each["error"] or "")] == ["good"]


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("greet(protocol=0, time='noon')", "speaks protocol 0, .* upgrade gatewatch there"),
        ("greet(protocol=99, version='\\x1b[2J')", "speaks protocol 99, .* upgrade gatewatch here"),
        ("greet(time=None)", "cannot accept"),
        ("greet()", "must pass its input on"),
        ("while True: send(b'gatewatch: ' * 9999)", "no greeting from gatewatch"),
        ("sys.stderr.write('gatewatch: password ' * 99999); sys.exit(7)", "exited with status 7"),
    ],
)
def test_a_start_that_goes_wrong(scratch, script, said):
    with remote(Mock(scratch, script)) as host:
        host.look(False)
        assert re.search(said, host.state.error) and host.state.error.isprintable() and len(host.state.error) < 999


def test_an_endless_line_is_cut_off_at_its_bound(scratch):
    tracemalloc.start()
    try:
        with following(Mock(scratch, "greet()\nwhile True: send(b'x' * 65536)")) as host:
            assert wait_for(lambda: "more than 32 MB" in host.state.error)
        assert tracemalloc.get_traced_memory()[1] < 2 * MOST_BYTES
    finally:
        tracemalloc.stop()


def test_floods_are_slowed_and_hold_up_no_other_host(paths, scratch, monkeypatch):
    floods = {
        "changes": "send(DATA + b'\\n')",
        "clocks": "send({'type': 'Beat', 'time': int.from_bytes(os.urandom(3)), 'monotonic': 0})",
        "answers": "reply({'id': 9}, b'1')",
        "complaints": "os.write(2, b'x' * 65536)",
    }
    for name, step in floods.items():
        add_to_config(paths, Mock(scratch, f"greet()\nwhile True: {step}", name, absurd(1)).block())
    add_to_config(paths, Mock(scratch, "serve(DATA)", "good", whole(replace(session(), id="good"))).block())
    take, costs = connection.Connection._take, []

    def measured(*arguments):
        began, clock = time.thread_time(), time.monotonic()
        result = take(*arguments)
        costs.append((time.thread_time() - began, time.monotonic() - clock))
        return result

    monkeypatch.setattr(connection.Connection, "_take", measured)
    with followed(paths) as fleet:
        assert wait_for(lambda: fleet.snapshot.session("good") and len(costs) > 500)
        assert fleet.ask(queries.Moments("good")) == []
    # A busy machine only makes this share smaller.
    busy, passed = map(sum, zip(*costs, strict=True))
    assert busy < passed / 2


def test_changes_that_pile_up_are_dropped_until_everything_is_sent_again(scratch, monkeypatch):
    grows = """
        greet()
        send(DATA + b"\\n")
        for number in range(200):
            send(DATA.replace(b'"whole":true', b'"whole":false').replace(b'"s0"', b'"n%d"' % number) + b"\\n")
        while True:
            send({"type": "Beat", **clocks()})
    """
    data = whole(session())
    monkeypatch.setattr(mirror, "MOST_BYTES", 10 * len(data))
    monkeypatch.setattr(mirror, "_STALLED", 0)
    with following(Mock(scratch, grows, data=data), timeout=2) as host:
        assert wait_for(lambda: "stopped reading its sessions" in host.state.error and host.snapshot.sessions, 90)
        assert len(host.snapshot.sessions) <= 11


def test_answers_to_no_call_are_no_sign_of_life(scratch, monkeypatch):
    monkeypatch.setattr(messages, "BEAT", 0.1)
    with following(Mock(scratch, "greet()\nwhile True: reply({'id': 9}, b'1'); time.sleep(0.01)"), timeout=1) as host:
        assert wait_for(lambda: "fell silent" in host.state.error, 90)


@pytest.mark.parametrize(
    ("asked", "command"),
    [
        (Snooze("s0", 60), ["touch", "here"]),
        (Attach("s0"), ["-oProxyCommand=touch here"]),
        (Attach("s0"), ["--privileged", "sh"]),
        (Attach("s0"), ["LD_PRELOAD=x", "sh"]),
        (Attach("s0"), ["sh", ESCAPES]),
        (Attach("s0"), [""]),
    ],
)
def test_a_host_gets_the_terminal_only_when_asked_and_only_for_a_program_of_its_own(scratch, asked, command):
    far = acting(scratch, Outcome("Done.", run_in_terminal=command))
    with remote(far) as host, pytest.raises(UnknownOutcome, match="a command for the terminal"):
        host.execute(host.plan(asked).ticket)


def acting(scratch, outcome):
    answers = {"plan": Preview("t", "attach", ESCAPES, [], [], [], [], "", ""), "execute": outcome, "ask": "no list"}
    script = "serve(answer=lambda call: json.dumps(json.loads(DATA)[call['verb']]).encode())"
    return Mock(scratch, script, data=encode(answers))


def test_what_is_asked_for_runs_through_the_hosts_command_and_its_words_are_text(scratch):
    far = acting(scratch, Outcome(f"{ESCAPES} touch here", [ESCAPES], ("touch", "here"), ESCAPES))
    with remote(far, terminal=["ssh", "-t", "box"]) as host:
        preview = host.plan(Attach("s0"))
        outcome = host.execute(preview.ticket)
        assert outcome.run_in_terminal == ("ssh", "-t", "box", "touch here")
        assert not CONTROLS.search("".join([preview.title, outcome.message, outcome.result, *outcome.grants]))
        with pytest.raises(Unreachable, match="cannot accept"):
            host.ask(queries.AuditTrail())


@pytest.mark.slow(but_one_in=4)
@pytest.mark.parametrize("seed", range(8))
def test_commands_bear_absurd_values(paths, scratch, seed):
    add_to_config(paths, absurd_host(scratch, seed).block())
    shown, listed = run("status", "--all"), json.loads(run("status", "--all", "--json").stdout)
    assert shown.exit_code == 0 and not CONTROLS.search(shown.output)
    assert [each["host"] for each in listed["sessions"]] == ["mock"] * 6
    for command in ("hosts", "bypasses", "supervisor status", "refusals", "refusals --json", "lint", "audit", "report"):
        assert not CONTROLS.search(run(*command.split()).output), command


@pytest.mark.parametrize("progress", [(10**30, 1), (-(10**30), 1), (1, 0), (-2, -1)])
def test_progress_stays_a_share(progress):
    done, of = Arrival("mock", 0).take(Snapshot(0, progress=progress)).progress
    assert 0 <= done / of <= 1


@pytest.mark.slow
async def test_the_dashboard_bears_absurd_values(paths, scratch):
    add_to_config(paths, absurd_host(scratch, 1).block())
    async with dashboard(paths, None, size=(160, 48), host=open_fleet(paths)) as screen:
        await screen.until(lambda: screen.app.snapshot.sessions)
        for tab, rows in (("1", 6), ("2", 3), ("3", 1), ("4", 1), ("5", 1), ("6", 1)):
            for key in (tab, *["down"] * rows):
                await screen.press(key)
                assert not screen.app.return_code and not CONTROLS.search(screen.text())
                assert "Not watching" not in screen.text()
