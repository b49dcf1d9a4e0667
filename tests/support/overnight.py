"""A loopback webhook, and `gatewatch watch` as a process."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.rig import wait_for
from tests.support.scratch import GATEWATCH


def configure(paths, text):
    paths.config_file.parent.mkdir(parents=True, exist_ok=True)
    paths.config_file.write_text(text)


class Webhook(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.alerts, self.beats, self.status = [], 0, 200
        self.url = f"json://127.0.0.1:{self.server_port}/hook/s3cr3t-path"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def titles(self):
        return [alert["title"] for alert in self.alerts]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        """Stay quiet."""

    def do_GET(self):
        self.server.beats += 1
        self.send_response(self.server.status)
        self.end_headers()

    def do_POST(self):
        alert, status = json.loads(self.rfile.read(int(self.headers["content-length"]))), self.server.status
        if status == 200:
            self.server.alerts.append(alert)
        self.send_response(status)
        self.end_headers()


class Watch:
    def __init__(self, log, arguments, env):
        self.log = log
        with log.open("w") as out:
            command = [*GATEWATCH, "watch", "--json", *arguments]
            self.process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=out)

    def events(self, name):
        lines = [json.loads(line) for line in self.log.read_text().split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if line["event"] == name]

    def sees(self, name, text="", count=1):
        found = wait_for(lambda: sum(text in line["text"] for line in self.events(name)) >= count, 60)
        assert found, self.log.read_text()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()


@pytest.fixture
def webhook():
    server = Webhook()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def watchers(scratch):
    """Starts a watcher, and returns once it is watching."""
    started = []

    def start(*arguments, env=os.environ):
        started.append(watch := Watch(scratch / f"watch{len(started)}.log", arguments, env))
        wait_for(lambda: watch.events("start") or watch.process.poll() is not None, 60)
        assert watch.events("start"), watch.log.read_text()
        return watch

    yield start
    for watch in started:
        watch.process.kill()
        watch.process.wait()
