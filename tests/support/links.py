"""Each end of a link by itself: one far host with no fleet, a caller that is the test, and far ends that misbehave."""

import json
import subprocess
import sys
import textwrap
import time
from contextlib import closing, contextmanager

from gatewatch.config.load import parse_config
from gatewatch.hosts.far.remote import RemoteHost
from gatewatch.hosts.wire import messages
from gatewatch.hosts.wire.codec import without_defaults
from gatewatch.hosts.wire.messages import Call, line
from tests.support.machines import PROGRAM, host_block


def remote(far, **keys):
    """`far` has a `block`, as a Machine and a Mock do."""
    return closing(RemoteHost(*parse_config(far.block(**{"timeout": 60} | keys)).host))


@contextmanager
def following(far, **keys):
    with remote(far, **keys) as host:
        host.start_following(lambda: None, everything=False)
        yield host


class Caller:
    """Speaks to a machine's real `serve` line by line."""

    def __init__(self, machine):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([PROGRAM, "serve"], env=machine.env, stdin=pipe, stdout=pipe, stderr=pipe)
        self.heard = self.process.stdout.readline()

    def send(self, verb, body=None, by=None):
        self.process.stdin.write(line(Call(1, verb, without_defaults(body), by or time.time() + 600)))
        self.process.stdin.flush()

    def next(self, *kinds):
        while True:
            data = self.process.stdout.readline()
            self.heard += data
            if (news := json.loads(data))["type"] in kinds:
                return news

    def call(self, verb, body, by=None):
        self.send(verb, body, by)
        return self.next("Reply")

    def ticket(self, request):
        reply = self.call("plan", request)
        assert not reply["error"]
        return reply["body"]["ticket"]

    def close(self):
        self.process.kill()
        self.process.__exit__(None, None, None)


_MOCK = f"""
import json, os, sys, time
def send(data):
    sys.stdout.buffer.write(data if isinstance(data, bytes) else json.dumps(data).encode() + b"\\n")
    sys.stdout.flush()
def clocks():
    return {{"time": time.time(), "monotonic": time.monotonic()}}
def greet(**fields):
    send({messages.MARK!r})
    send({{"protocol": {messages.PROTOCOL}, "version": "9.9", **clocks(), **fields}})
def calls():
    return (call for call in map(json.loads, sys.stdin) if call["verb"] != "ping")
def reply(call, body):
    send(b'{{"type":"Reply","id":%d,"body":%b}}\\n' % (call["id"], body))
def serve(changes=b'{{"type":"Changes","whole":true}}', answer=lambda call: b"[]"):
    greet()
    for call in calls():
        if call["verb"] == "follow":
            send(changes + b"\\n")
        else:
            reply(call, changes if call["verb"] == "ask" and call["body"]["type"] == "Look" else answer(call))
"""


class Mock:
    """A far end that runs `script`, which has the helpers above and `DATA`."""

    def __init__(self, folder, script, name="mock", data=b""):
        self.name, self._file = name, folder / f"{name}.py"
        (given := folder / f"{name}.data").write_bytes(data)
        self._file.write_text(f"{_MOCK}\nDATA = open({str(given)!r}, 'rb').read()\n{textwrap.dedent(script)}")

    def block(self, **keys):
        return host_block(self.name, [sys.executable, "-I", "-S", self._file], **{"timeout": 60} | keys)
