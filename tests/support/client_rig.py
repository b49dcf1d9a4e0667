"""What the rigs of the real clients share: a scripted API on loopback, a scratch home and an empty environment."""

import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.rig import wait_for
from tests.support.scratch import kill_tree, run_gatewatch, scratch_folders


class ScriptedServer(ThreadingHTTPServer):
    """Answers with the next step of the last play that a prompt names as `[play:NAME]`. The last step repeats."""

    daemon_threads = True

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.plays, self.served, self.requests = {}, {}, []
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request, client_address):
        """A client that was stopped mid-reply is expected."""

    def step_for(self, prompts):
        """None if no prompt names a play."""
        if not (names := re.findall(r"\[play:([\w-]+)\]", json.dumps(prompts))):
            return None
        with self._lock:
            steps, index = self.plays[names[-1]], self.served.get(names[-1], 0)
            self.served[names[-1]] = index + 1
        return steps[min(index, len(steps) - 1)]

    def was_told(self, text):
        """Whether the model has been sent this text."""
        return any(text in json.dumps(request) for request in self.requests)


class ScriptedHandler(BaseHTTPRequestHandler):
    def log_message(self, format, *args):
        """Stay quiet."""

    def read_request(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests[:] = [*self.server.requests[-50:], request]
        return request

    def send(self, status, kind, body):
        data = body.encode()
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.send(404, "application/json", "{}")


class ClientRig:
    """One scratch home and one scripted API, shared by any number of projects and runs. `client` is a command."""

    def __init__(self, root, client, api):
        self.root, self.command, self.api, self.started = root, client, api, []
        (root / "t").mkdir(mode=0o700, exist_ok=True)
        self.env = {
            "PATH": "/usr/local/bin:/usr/bin:/bin", "SHELL": "/bin/bash", "TERM": "xterm-256color", "LANG": "C.UTF-8",
            **scratch_folders(root / "home", root / "t"),
        }  # fmt: skip
        # Whatever else the client would fetch, such as a plugin catalogue, ends at the scripted API.
        self.env |= {"HTTPS_PROXY": f"http://127.0.0.1:{api.server_port}", "NO_PROXY": "127.0.0.1"}

    def hook_script(self, name, body):
        path = self.root / name
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return str(path)

    def spawn(self, arguments, cwd, **streams):
        process = subprocess.Popen([*self.command, *arguments], cwd=cwd, env=self.env, text=True, **streams)
        self.started.append(process)
        return process

    def start_headless(self, project, play, steps, arguments):
        """Its output is kept in `PLAY.out` in the rig's root."""
        self.api.plays[play] = steps
        with (self.root / f"{play}.out").open("w") as out:
            return self.spawn(arguments, project, stdin=subprocess.DEVNULL, stdout=out, stderr=subprocess.STDOUT)

    def tmux(self, *arguments, cwd=None):
        """Talk to the rig's own tmux server."""
        command = ["tmux", "-f", "/dev/null", "-S", str(self.root / "tmux"), *arguments]
        return subprocess.run(command, env=self.env, cwd=cwd, capture_output=True, text=True).stdout

    def start_in_tmux(self, project, play, steps, arguments):
        """In a tmux session named `play`. It returns once the model has been asked."""
        self.api.plays[play] = steps
        self.tmux("new-session", "-d", "-s", play, "-x", "120", "-y", "40", *self.command, *arguments, cwd=project)
        assert wait_for(lambda: play in self.api.served, 90), self.tmux("capture-pane", "-p", "-t", play)

    def gatewatch(self, *arguments):
        return run_gatewatch(*arguments, env=self.env)

    def sessions(self):
        done = self.gatewatch("status", "--all", "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["sessions"]

    def session_once(self, condition):
        """The only session, as soon as it meets the condition."""
        seen = []
        assert wait_for(lambda: seen.append(self.sessions()) or any(map(condition, seen[-1])), 90), seen[-1]
        (session,) = seen[-1]
        return session

    def kill(self, process):
        kill_tree(process.pid)
        process.wait()

    def detached(self):
        """The pids of what its clients started and left behind."""
        return []

    def close(self):
        """End what the rig started, and nothing else."""
        roots = [process.pid for process in self.started if process.poll() is None]
        if (self.root / "tmux").exists():
            roots += map(int, self.tmux("display-message", "-p", "#{pid}").split())
        for pid in [*roots, *self.detached()]:
            kill_tree(pid)
        for process in self.started:
            process.wait()
        self.api.shutdown()
        self.api.server_close()
