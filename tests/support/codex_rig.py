"""Run the real Codex CLI against a scripted Responses API on loopback.

Only the model is scripted. The client gets a scratch home, an empty environment and a dummy key.
"""

import contextlib
import json
import re
import subprocess
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil

from tests.support.rig import DUMMY_KEY, wait_for
from tests.support.scratch import REPOSITORY, kill_tree, run_gatewatch, scratch_folders

VERSION = "0.177.3"
DIRECT, CODE_MODE = "gpt-5.5", "gpt-6.3-astra"
TOKENS_A_REPLY = 1050

_CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false
approval_policy = "never"
sandbox_mode = "danger-full-access"
sandbox_workspace_write.exclude_slash_tmp = true
analytics.enabled = false
feedback.enabled = false

[features]
plugins = false
apps = false
daemon_updates = false

[model_providers.scripted]
name = "scripted"
base_url = "http://127.0.0.1:{port}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
request_max_retries = 0
stream_max_retries = 0
"""


def reply(*items, delay=0.0):
    return {"items": items, "delay": delay}


def prose(text, phase="commentary"):
    return {"type": "message", "role": "assistant", "phase": phase, "content": [{"type": "output_text", "text": text}]}


def function(name, namespace=None, **arguments):
    return {"type": "function_call", "name": name, "namespace": namespace, "arguments": json.dumps(arguments)}


def custom(name, text):
    return {"type": "custom_tool_call", "name": name, "input": text}


def say(text, delay=0.0):
    """A reply that tries to end the turn."""
    return reply(prose(text, "final_answer"), delay=delay)


def script(source, delay=0.0):
    return reply(custom("exec", source), delay=delay)


def shell(command, model=DIRECT, delay=0.0):
    """A reply that runs one command, in the model's tool style."""
    if model == DIRECT:
        return reply(function("exec_command", cmd=command), delay=delay)
    return script(f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}));", delay)


def api_error(status, message):
    return {"status": status, "message": message, "delay": 0.0}


class ScriptedResponses(ThreadingHTTPServer):
    """Answers with the next step of the last play that a prompt names as `[play:NAME]`. The last step repeats."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.plays, self.served = {}, {}
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request, client_address):
        """A client that was stopped mid-reply is expected."""

    def next_step(self, request):
        prompts = [item for item in request["input"] if item.get("role") == "user" or item["type"] == "agent_message"]
        names = re.findall(r"\[play:([\w-]+)\]", json.dumps(prompts))
        if not names or "format" in (request.get("text") or {}):
            return say('{"title": "Scripted run"}')
        with self._lock:
            steps, index = self.plays[names[-1]], self.served.get(names[-1], 0)
            self.served[names[-1]] = index + 1
        return steps[min(index, len(steps) - 1)]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, format, *args):
        """Stay quiet."""

    def _send(self, status, kind, body):
        data = body.encode()
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self._send(404, "application/json", "{}")

    def do_POST(self):
        step = self.server.next_step(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        time.sleep(step["delay"])
        if "status" in step:
            return self._send(step["status"], "application/json", json.dumps({"error": {"message": step["message"]}}))
        response = {"id": f"resp_{uuid.uuid4().hex}"}
        usage = {"input_tokens": TOKENS_A_REPLY - 50, "output_tokens": 50, "total_tokens": TOKENS_A_REPLY}
        events = [{"type": "response.created", "response": response}]
        for item in step["items"]:
            ids = {"id": f"item_{uuid.uuid4().hex}", "call_id": f"call_{uuid.uuid4().hex[:24]}"}
            events.append({"type": "response.output_item.done", "item": item | ids})
        events.append({"type": "response.completed", "response": response | {"usage": usage}})
        self._send(200, "text/event-stream", "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events))


class AppServer:
    """A private `codex app-server` on standard input and output."""

    def __init__(self, process):
        self.process = process
        self.ask("initialize", clientInfo={"name": "rig", "version": "1"}, capabilities={"experimentalApi": True})

    def ask(self, method, **params):
        request = uuid.uuid4().hex
        print(json.dumps({"id": request, "method": method, "params": params}), file=self.process.stdin, flush=True)
        answer = self.until(lambda message: message.get("id") == request)
        assert "result" in answer, answer
        return answer["result"]

    def until(self, wanted):
        return next(message for message in map(json.loads, self.process.stdout) if wanted(message))

    def start_thread(self, project, **settings):
        return self.ask("thread/start", cwd=str(project), **settings)["thread"]["id"]

    def run_turn(self, thread, play):
        self.ask("turn/start", threadId=thread, input=[{"type": "text", "text": f"Finish the task. [play:{play}]"}])
        self.finish_turn(thread)

    def finish_turn(self, thread):
        self.until(lambda each: each.get("method") == "turn/completed" and each["params"]["threadId"] == thread)


class CodexRig:
    """One scratch `CODEX_HOME` and one scripted API, shared by any number of projects and runs."""

    def __init__(self, root):
        found = list(REPOSITORY.glob(f".clients/codex-{VERSION}/node_modules/@openai/codex-*/vendor/*/bin/codex"))
        assert found, f"Codex {VERSION} is not installed; run `make clients`"
        self.client, self.root, self.api = str(found[0]), root, ScriptedResponses()
        self.started = []
        self.home = root / "home/.codex"
        self.home.mkdir(parents=True, exist_ok=True)
        (root / "t").mkdir(mode=0o700, exist_ok=True)
        self.env = {
            "PATH": "/usr/local/bin:/usr/bin:/bin", "SHELL": "/bin/bash", "TERM": "xterm-256color", "LANG": "C.UTF-8",
            "SCRIPTED_KEY": DUMMY_KEY, **scratch_folders(root / "home", root / "t"),
        }  # fmt: skip
        # Whatever else the client would fetch, such as the plugin catalogue, ends at the scripted API.
        self.env |= {"HTTPS_PROXY": f"http://127.0.0.1:{self.api.server_port}", "NO_PROXY": "127.0.0.1"}
        (self.home / "config.toml").write_text(_CONFIG.format(port=self.api.server_port))

    def configure(self, toml):
        with (self.home / "config.toml").open("a") as config:
            config.write(f"\n{toml}\n")

    def project(self, name):
        folder = self.root / name
        folder.mkdir()
        self.configure(f'[projects."{folder}"]\ntrust_level = "trusted"')
        return folder

    def hook_script(self, name, body):
        path = self.root / name
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return str(path)

    def install_hooks(self, project, table):
        """Write the user's `hooks.json`, and trust every hook that applies to the project."""
        (self.home / "hooks.json").write_text(json.dumps({"hooks": table}, indent=2))
        for hook in self.listed_hooks(project):
            if hook["trustStatus"] == "untrusted":
                self.configure(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"')

    def listed_hooks(self, project):
        """Codex's own account of the hooks on disk."""
        server = self.app_server()
        hooks = server.ask("hooks/list", cwds=[str(project)])["data"][0]["hooks"]
        self.kill(server.process)
        return hooks

    def app_server(self, *flags):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        return AppServer(self._spawn(["app-server", *flags], self.root, **pipes))

    def start(self, project, play, steps, *arguments, model=DIRECT):
        """Start `codex exec`; its output is kept in `PLAY.out` in the rig's root."""
        self.api.plays[play] = steps
        command = ["exec", "--skip-git-repo-check", "-m", model, *arguments, f"Finish the task. [play:{play}]"]
        with (self.root / f"{play}.out").open("w") as out:
            return self._spawn(command, project, stdin=subprocess.DEVNULL, stdout=out, stderr=subprocess.STDOUT)

    def _spawn(self, arguments, cwd, **streams):
        process = subprocess.Popen([self.client, *arguments], cwd=cwd, env=self.env, text=True, **streams)
        self.started.append(process)
        return process

    def tmux(self, *arguments, cwd=None):
        """Talk to the rig's own tmux server."""
        command = ["tmux", "-f", "/dev/null", "-S", str(self.root / "tmux"), *arguments]
        return subprocess.run(command, env=self.env, cwd=cwd, capture_output=True, text=True).stdout

    def start_interactive(self, project, play, steps, *flags):
        """Start the TUI in a tmux session named `play`. Unless told not to, it starts the shared daemon."""
        self.api.plays[play] = steps
        command = [self.client, "-m", CODE_MODE, *flags, f"Finish the task. [play:{play}]"]
        self.tmux("new-session", "-d", "-s", play, "-x", "120", "-y", "40", *command, cwd=project)
        assert wait_for(lambda: play in self.api.served, 90), self.tmux("capture-pane", "-p", "-t", play)

    def daemon_pid(self, name="daemon"):
        return json.loads((self.home / f"app-server-daemon/{name}.pid").read_text())["pid"]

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

    def rollouts(self):
        return sorted((self.home / "sessions").rglob("rollout-*"))

    def close(self):
        """End what the rig started, and nothing else."""
        roots = [process.pid for process in self.started if process.poll() is None]
        if (self.root / "tmux").exists():
            roots += map(int, self.tmux("display-message", "-p", "#{pid}").split())
        for name in ("daemon-updater", "daemon"):  # They outlive the TUI that started them.
            with contextlib.suppress(FileNotFoundError, psutil.Error):
                if psutil.Process(pid := self.daemon_pid(name)).exe().startswith(str(self.home)):
                    roots.append(pid)
        for pid in roots:
            kill_tree(pid)
        for process in self.started:
            process.wait()
        self.api.shutdown()
        self.api.server_close()
