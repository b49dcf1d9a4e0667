"""A small stand-in for the Codex daemon: its socket, the process that holds its locks, and its threads' rollouts."""

import contextlib
import json
import subprocess
import sys
import threading
import time
import uuid
from datetime import UTC, datetime

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import unix_serve

from gatewatch.collectors.codex.daemon import link, watch
from gatewatch.collectors.codex.daemon.prompts import COMMAND

_HOLD = """
import fcntl, sys
held = []
for path in sys.stdin:
    held.append(open(path.strip(), "a"))
    fcntl.flock(held[-1], fcntl.LOCK_EX)
    print(flush=True)
"""


class FakeDaemon:
    """`answers` replaces what it answers to a method: a whole message, raw text, or None for silence."""

    def __init__(self, home):
        self.home, self.socket = home, home / link.SOCKET
        self.turns, self.open, self.answers, self.received = {}, {}, {}, []
        self.subscribers, self.connections = {}, set()
        self.hears_notes, self.decides, self._requests = True, None, 0
        for folder in (self.socket.parent, home / "thread-writer-locks", home / "sessions"):
            folder.mkdir(parents=True, exist_ok=True)
        (program := home / "codex").symlink_to(sys.executable)
        command = [program, "-S", "-c", _HOLD, "app-server", "--listen", "unix://"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._server = unix_serve(self._serve, str(self.socket))
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._server.shutdown()
        self.process.kill()
        self.process.communicate()

    def thread(self, project="/shop", working=True):
        """Starts a session, and returns its id."""
        thread = str(uuid.uuid4())
        self.subscribers[thread] = set()
        self.write(thread, "session_meta", id=thread, cwd=str(project))
        self.begin_turn(thread, "Finish the task.")
        if not working:
            self.end_turn(thread)
        print(self.home / f"thread-writer-locks/{thread}.lock", file=self.process.stdin, flush=True)
        self.process.stdout.readline()
        return thread

    def write(self, thread, kind, **payload):
        record = {"timestamp": datetime.now(UTC).isoformat(), "type": kind, "payload": payload}
        with (self.home / f"sessions/rollout-2026-01-01T00-00-00-{thread}.jsonl").open("a") as rollout:
            print(json.dumps(record), file=rollout)

    def begin_turn(self, thread, text):
        self.turns[thread] = {"id": uuid.uuid4().hex, "status": "inProgress"}
        self.write(thread, "event_msg", type="task_started")
        self.write(thread, "event_msg", type="user_message", message=text)
        self.write(thread, "event_msg", type="agent_message", message="On it.", phase="commentary")
        self._announce(thread)

    def end_turn(self, thread, status="completed"):
        self.turns[thread]["status"] = status
        kind = "task_complete" if status == "completed" else "turn_aborted"
        self.write(thread, "event_msg", type=kind, reason=status, last_agent_message="On it.")
        self._announce(thread)

    def ask(self, thread, method=COMMAND, **fields):
        """Opens a prompt, and returns the id of its request."""
        self._requests += 1
        about = {"threadId": thread, "turnId": self.turns[thread]["id"], "itemId": f"call{self._requests}"}
        self.open[self._requests] = request = {"id": self._requests, "method": method, "params": about | fields}
        self._announce(thread)
        self._send(self.subscribers[thread], request)
        return request["id"]

    def decide(self, request, decision):
        params = self.open.pop(request)["params"]
        self.notify(params["threadId"], "serverRequest/resolved", requestId=request)
        self._announce(params["threadId"])
        item = {"id": params["itemId"], "type": "any", "status": "completed" if decision == "accept" else "declined"}
        self.notify(params["threadId"], "item/completed", item=item)

    def notify(self, thread, method, **params):
        message = {"method": method, "params": {"threadId": thread, **params}, "emittedAtMs": int(time.time() * 1000)}
        self._send(self.subscribers[thread], message)

    def calls(self, method):
        return [each["params"] for each in self.received if each.get("method") == method]

    @property
    def replies(self):
        return [each for each in self.received if "method" not in each]

    def _status(self, thread):
        if self.turns[thread]["status"] != "inProgress":
            return {"type": "idle"}
        return {"type": "active", "activeFlags": ["waitingOnApproval"] * bool(self._open_in(thread))}

    def _open_in(self, thread):
        return [each for each in list(self.open.values()) if each["params"]["threadId"] == thread]

    def _announce(self, thread):
        params = {"threadId": thread, "status": self._status(thread)}
        self._send(self.connections, {"method": "thread/status/changed", "params": params})

    def _send(self, connections, message):
        for connection in list(connections):
            with contextlib.suppress(ConnectionClosed):
                connection.send(message if isinstance(message, str) else json.dumps(message))

    def _serve(self, connection):
        self.connections.add(connection)
        with contextlib.suppress(ConnectionClosed):
            for message in map(json.loads, connection):
                self.received.append(message)
                if "method" not in message:
                    self.decide(message["id"], self.decides or message["result"].get("decision"))
                elif "id" in message:
                    self._answer(connection, message["id"], message["method"], message["params"])
        for connections in (self.connections, *self.subscribers.values()):
            connections.discard(connection)

    def _answer(self, connection, call, method, params):
        if method in self.answers:
            if answer := self.answers[method]:
                self._send([connection], answer if isinstance(answer, str) else {"id": call, **answer})
            return
        thread, result = params.get("threadId"), {}
        if method == "initialize":
            result = {"codexHome": str(self.home)}
        elif method == "thread/read":
            result = {"thread": {"status": self._status(thread)}}
        elif method == "thread/turns/list":
            result = {"data": [self.turns[thread]]}
        elif method == "thread/resume":
            self.subscribers[thread].add(connection)
            result = {"initialTurnsPage": {"data": [self.turns[thread]]}}
        elif method == "thread/unsubscribe":
            self.subscribers[thread].discard(connection)
        elif method == "turn/interrupt":
            self.end_turn(thread, "interrupted")
        elif method == "turn/start":
            self.begin_turn(thread, params["input"][0]["text"])
        elif method == "turn/steer" and self.hears_notes:
            self.write(thread, "event_msg", type="user_message", message=params["input"][0]["text"])
        self._send([connection], {"id": call, "result": result})
        for request in self._open_in(thread) if method == "thread/resume" else ():
            self._send([connection], request)


@pytest.fixture
def codex_daemon(paths, monkeypatch):
    """`codex_daemon.thread()` makes a session that it serves."""
    for name, seconds in {"HEARTBEAT": 0.05, "_TICK": 0.01, "_UNASKED": 2.0}.items():
        monkeypatch.setattr(watch, name, seconds)
    daemon = FakeDaemon(paths.codex_dirs[0])
    yield daemon
    daemon.close()
