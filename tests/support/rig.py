"""Run the real Claude Code client against a scripted Messages API on loopback.

Only the model is scripted. Hooks, permissions, transcripts and the block cap are the
client's own. The client gets a scratch home, an empty environment and a dummy key.
"""

from __future__ import annotations

import json
import re
import subprocess
import threading
import time
import uuid
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from tests.support.scratch import kill_tree, run_gatewatch, scratch_folders

Json = dict[str, Any]
DUMMY_KEY = "dummy-key-for-the-scripted-api"


def say(text: str, delay: float = 0.0) -> Json:
    """A reply that tries to end the turn."""
    return {"blocks": [{"type": "text", "text": text}], "delay": delay}


def call(tool: str, text: str = "", delay: float = 0.0, **tool_input: Any) -> Json:
    """A reply that calls one tool, after optional narration."""
    blocks: list[Json] = [{"type": "text", "text": text}] if text else []
    return {"blocks": [*blocks, {"type": "tool_use", "name": tool, "input": tool_input}], "delay": delay}


def bash(command: str, text: str = "", delay: float = 0.0) -> Json:
    return call("Bash", text, delay, command=command)


def api_error(status: int, kind: str, message: str) -> Json:
    return {"status": status, "error": {"type": kind, "message": message}, "delay": 0.0}


def usage_limit(resets: float) -> Json:
    """The client takes it for one only if it is logged in with a token, not a key."""
    limit = {"status": "rejected", "reset": str(int(resets)), "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    return api_error(429, "rate_limit_error", "The limit is reached.") | {"headers": headers}


def hooks(event: str, *commands: str | Json, matcher: str | None = None) -> Json:
    """One event's entry for the `hooks` table of a settings file."""
    group: Json = {"hooks": [c if isinstance(c, dict) else {"type": "command", "command": c} for c in commands]}
    if matcher:
        group["matcher"] = matcher
    return {event: [group]}


def wait_for(condition: Callable[[], object], seconds: float = 30.0) -> bool:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if condition():
            return True
        time.sleep(0.05)
    return False


class ScriptedApi(ThreadingHTTPServer):
    """Answers a conversation whose first prompt holds `[play:NAME]` with that play's next step.

    The last step of a play repeats. Side requests (titles, summaries) get a fixed short text.
    """

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.plays: dict[str, list[Json]] = {}
        self.served: dict[str, int] = {}
        self.requests: list[Json] = []
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that was stopped mid-reply is expected."""

    def next_step(self, request: Json) -> Json:
        first = next((m for m in request.get("messages", []) if m["role"] == "user"), {})
        names = re.findall(r"\[play:([\w-]+)\]", json.dumps(first))
        with self._lock:
            self.requests.append(request)
            if not names or not request.get("tools"):
                return say('{"title": "Scripted run"}')
            steps, index = self.plays[names[-1]], self.served.get(names[-1], 0)
            self.served[names[-1]] = index + 1
        return steps[min(index, len(steps) - 1)]


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedApi

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet."""

    def _send(self, status: int, kind: str, body: str, headers: Json | None = None) -> None:
        data = body.encode()
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(data)))
        self.send_header("request-id", f"req_{uuid.uuid4().hex[:20]}")
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self) -> None:
        self._send(404, "application/json", "{}")

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not self.path.split("?")[0].endswith("/v1/messages"):
            return self._send(200, "application/json", '{"input_tokens": 100}')
        step = self.server.next_step(request)
        time.sleep(step["delay"])
        if "error" in step:
            body = json.dumps({"type": "error", "error": step["error"]})
            return self._send(step["status"], "application/json", body, step.get("headers"))
        blocks = [
            {**b, "id": f"toolu_{uuid.uuid4().hex[:24]}"} if b["type"] == "tool_use" else b for b in step["blocks"]
        ]
        reason = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
        message = {
            "id": f"msg_{uuid.uuid4().hex[:24]}", "type": "message", "role": "assistant", "model": request["model"],
            "content": blocks, "stop_reason": reason, "stop_sequence": None,
            "usage": {"input_tokens": 1200, "cache_read_input_tokens": 20000, "output_tokens": 40},
        }  # fmt: skip
        if not request.get("stream"):
            return self._send(200, "application/json", json.dumps(message))
        events: list[Json] = [{"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}]
        for index, block in enumerate(blocks):
            if block["type"] == "text":
                start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                start = {**block, "input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            events += [
                {"type": "content_block_start", "index": index, "content_block": start},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            ]
        events += [
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 40}},
            {"type": "message_stop"},
        ]
        self._send(200, "text/event-stream", "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events))


class Rig:
    """One scratch home and one scripted API, shared by any number of projects and client runs."""

    def __init__(self, client: list[str], root: Path) -> None:
        self.client, self.root, self.api = client, root, ScriptedApi()
        self.started: list[subprocess.Popen[str]] = []
        self.home = root / "home"
        self.config = self.home / ".claude"
        self.config.mkdir(parents=True, exist_ok=True)
        scratch = root / "t"  # The client keeps sockets and notes here, so the root's path must be short.
        scratch.mkdir(mode=0o700, exist_ok=True)
        self.env = {
            "TMPDIR": str(scratch), "CLAUDE_CODE_TMPDIR": str(scratch), "XDG_RUNTIME_DIR": str(scratch),
            "HOME": str(self.home), "PATH": "/usr/local/bin:/usr/bin:/bin", "SHELL": "/bin/bash",
            "TERM": "xterm-256color", "LANG": "C.UTF-8",
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{self.api.server_port}", "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1",
            **scratch_folders(self.home, scratch),
        }  # fmt: skip
        self._state: Json = {
            "hasCompletedOnboarding": True, "theme": "dark", "projects": {},
            "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]], "rejected": []},
        }  # fmt: skip

    def project(self, name: str, settings: Json, scripts: dict[str, str] | None = None) -> Path:
        """Make a trusted project. `scripts` become executable shell scripts in `.claude/hooks/`."""
        folder = self.root / name
        (folder / ".claude/hooks").mkdir(parents=True, exist_ok=True)
        (folder / ".claude/settings.json").write_text(json.dumps(settings, indent=2) + "\n")
        for script, body in (scripts or {}).items():
            path = folder / ".claude/hooks" / script
            path.write_text(f"#!/bin/sh\n{body}\n")
            path.chmod(0o755)
        self._state["projects"][str(folder)] = {"hasTrustDialogAccepted": True}
        (self.config / ".claude.json").write_text(json.dumps(self._state))
        return folder

    def start(self, project: Path, play: str, steps: list[Json], *flags: str, **env: str) -> subprocess.Popen[str]:
        """Start a headless run; its standard output is kept in `PLAY.out` in the rig's root."""
        self.api.plays[play] = steps
        with (self.root / f"{play}.out").open("w") as out:
            client = subprocess.Popen(
                [*self.client, "-p", f"Finish the task. [play:{play}]", *flags], cwd=project, env=self.env | env,
                stdin=subprocess.DEVNULL, stdout=out, stderr=subprocess.STDOUT, text=True,
            )  # fmt: skip
        self.started.append(client)
        return client

    def tmux(self, *arguments: str, cwd: Path | None = None) -> str:
        """Talk to the rig's own tmux server."""
        command = ["tmux", "-f", "/dev/null", "-S", str(self.root / "tmux"), *arguments]
        return subprocess.run(command, env=self.env, cwd=cwd, capture_output=True, text=True).stdout

    def start_interactive(self, project: Path, play: str, steps: list[Json], *flags: str) -> str:
        """Start the client in a tmux session named `play`, type the prompt, and return that name."""
        self.api.plays[play] = steps
        self.tmux("new-session", "-d", "-s", play, "-x", "120", "-y", "40", *self.client, *flags, cwd=project)
        assert wait_for(lambda: "❯" in self.tmux("capture-pane", "-p", "-t", play), 60)
        self.tmux("send-keys", "-t", play, "-l", f"Finish the task. [play:{play}]")
        assert wait_for(lambda: "[play:" in self.tmux("capture-pane", "-p", "-t", play))
        assert wait_for(
            lambda: self.tmux("send-keys", "-t", play, "Enter") or time.sleep(0.5) or play in self.api.served
        )
        return play

    def gatewatch(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return run_gatewatch(*arguments, env=self.env, stdin=stdin)

    def sessions(self) -> list[Json]:
        done = self.gatewatch("status", "--all", "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["sessions"]

    def close(self) -> None:
        """End what the rig started, and nothing else."""
        roots = [client.pid for client in self.started if client.poll() is None]
        if (self.root / "tmux").exists():
            roots += map(int, self.tmux("display-message", "-p", "#{pid}").split())
        for pid in roots:
            kill_tree(pid)
        for client in self.started:
            client.wait()
        self.api.shutdown()
        self.api.server_close()

    def transcripts(self, project: Path) -> list[Path]:
        return sorted((self.config / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(project))).rglob("*.jsonl"))
