"""Run the real Codex CLI against a scripted Responses API on loopback.

Only the model is scripted. The client gets a scratch home, an empty environment and a dummy key.
"""

import contextlib
import json
import subprocess
import time
import uuid

import psutil

from tests.support.client_rig import ClientRig, ScriptedHandler, ScriptedServer
from tests.support.rig import DUMMY_KEY
from tests.support.scratch import REPOSITORY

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


class _Responses(ScriptedHandler):
    def _next_step(self, request):
        prompts = [item for item in request["input"] if item.get("role") == "user" or item["type"] == "agent_message"]
        is_side_request = "format" in (request.get("text") or {})
        return self.server.step_for([] if is_side_request else prompts) or say('{"title": "Scripted run"}')

    def do_POST(self):
        step = self._next_step(self.read_request())
        self.server.user_agents.add(self.headers["user-agent"])
        time.sleep(step["delay"])
        if "status" in step:
            return self.send(step["status"], "application/json", json.dumps({"error": {"message": step["message"]}}))
        response = {"id": f"resp_{uuid.uuid4().hex}"}
        usage = {"input_tokens": TOKENS_A_REPLY - 50, "output_tokens": 50, "total_tokens": TOKENS_A_REPLY}
        events = [{"type": "response.created", "response": response}]
        for item in step["items"]:
            ids = {"id": f"item_{uuid.uuid4().hex}", "call_id": f"call_{uuid.uuid4().hex[:24]}"}
            events.append({"type": "response.output_item.done", "item": item | ids})
        events.append({"type": "response.completed", "response": response | {"usage": usage}})
        self.send(200, "text/event-stream", "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events))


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


class CodexRig(ClientRig):
    def __init__(self, root):
        found = list(REPOSITORY.glob(f".clients/codex-{VERSION}/node_modules/@openai/codex-*/vendor/*/bin/codex"))
        assert found, f"Codex {VERSION} is not installed; run `make clients`"
        super().__init__(root, [str(found[0])], ScriptedServer(_Responses))
        self.api.user_agents = set()
        self.client, self.home = str(found[0]), root / "home/.codex"
        self.home.mkdir(parents=True, exist_ok=True)
        self.env["SCRIPTED_KEY"] = DUMMY_KEY
        (self.home / "config.toml").write_text(_CONFIG.format(port=self.api.server_port))

    def configure(self, toml):
        with (self.home / "config.toml").open("a") as config:
            config.write(f"\n{toml}\n")

    def project(self, name):
        folder = self.root / name
        folder.mkdir()
        self.configure(f'[projects."{folder}"]\ntrust_level = "trusted"')
        return folder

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
        return AppServer(self.spawn(["app-server", *flags], self.root, **pipes))

    def start(self, project, play, steps, *arguments, model=DIRECT):
        command = ["exec", "--skip-git-repo-check", "-m", model, *arguments, f"Finish the task. [play:{play}]"]
        return self.start_headless(project, play, steps, command)

    def start_interactive(self, project, play, steps, *flags):
        """Unless told not to, the TUI starts the shared daemon."""
        self.start_in_tmux(project, play, steps, ["-m", CODE_MODE, *flags, f"Finish the task. [play:{play}]"])

    def daemon_pid(self, name="daemon"):
        return json.loads((self.home / f"app-server-daemon/{name}.pid").read_text())["pid"]

    def rollouts(self):
        return sorted((self.home / "sessions").rglob("rollout-*"))

    def detached(self):
        for name in ("daemon-updater", "daemon"):  # They outlive the TUI that started them.
            with contextlib.suppress(FileNotFoundError, psutil.Error):
                if psutil.Process(pid := self.daemon_pid(name)).exe().startswith(str(self.home)):
                    yield pid
