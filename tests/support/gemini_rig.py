"""Run the real Gemini CLI against a scripted Gemini API on loopback.

Only the model is scripted. The client gets a scratch home, an empty environment and a dummy key.
"""

import json
import shutil
import time

import psutil

from tests.support.client_rig import ClientRig, ScriptedHandler, ScriptedServer
from tests.support.rig import DUMMY_KEY, wait_for
from tests.support.scratch import REPOSITORY

VERSION = "0.72.0"
SHELL = "run_shell_command"
TOKENS_A_REPLY = 1050

_QUIET_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "model": {"name": "gemini-2.5-pro"},  # With none, the client first asks a model which one to use.
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
}


def reply(*parts, delay=0.0):
    return {"parts": parts, "delay": delay}


def function(name, **arguments):
    return {"functionCall": {"name": name, "args": arguments}}


def say(text, delay=0.0):
    """A reply that tries to end the turn."""
    return reply({"text": text}, delay=delay)


def shell(command, delay=0.0):
    """Five calls in a row that are the same end the run, as a loop."""
    return reply(function(SHELL, command=command), delay=delay)


def api_error(status, message):
    return {"status": status, "message": message, "delay": 0.0}


def hook(event, command, matcher=None, **fields):
    """A `hooks` table with one hook, under Gemini's name for the event. Tables are joined with `|`."""
    group = {"hooks": [{"type": "command", "command": command, **fields}]}
    return {event: [group | ({"matcher": matcher} if matcher else {})]}


class _Models(ScriptedHandler):
    def do_POST(self):
        request = self.read_request()
        if ":countTokens" in self.path:
            return self.send(200, "application/json", json.dumps({"totalTokens": TOKENS_A_REPLY}))
        # Only the agent's own requests offer tools.
        turns = request["contents"] if request.get("tools") else []
        prompts = [part.get("text") for turn in turns if turn["role"] == "user" for part in turn["parts"]]
        step = self.server.step_for(prompts) or say("{}")
        time.sleep(step["delay"])
        if "status" in step:
            error = {"code": step["status"], "message": step["message"]}
            return self.send(step["status"], "application/json", json.dumps({"error": error}))
        usage = {"promptTokenCount": TOKENS_A_REPLY - 50, "candidatesTokenCount": 50, "totalTokenCount": TOKENS_A_REPLY}
        candidate = {"content": {"role": "model", "parts": step["parts"]}, "finishReason": "STOP"}
        body = json.dumps({"candidates": [candidate], "usageMetadata": usage})
        if ":streamGenerateContent" in self.path:
            return self.send(200, "text/event-stream", f"data: {body}\n\n")
        self.send(200, "application/json", body)


class GeminiRig(ClientRig):
    def __init__(self, root):
        program = REPOSITORY / f".clients/gemini-{VERSION}/node_modules/.bin/gemini"
        assert program.exists(), f"Gemini CLI {VERSION} is not installed; run `make clients`"
        super().__init__(root, [shutil.which("node"), str(program)], ScriptedServer(_Models))
        self.home, self._trusted = root / "home/.gemini", {}
        self.home.mkdir(parents=True, exist_ok=True)
        self.env["GEMINI_API_KEY"] = DUMMY_KEY
        self.env["GOOGLE_GEMINI_BASE_URL"] = f"http://127.0.0.1:{self.api.server_port}"
        self.configure()

    def configure(self, **settings):
        """Write the user's settings anew."""
        (self.home / "settings.json").write_text(json.dumps(_QUIET_SETTINGS | settings, indent=2))

    def project(self, name, hooks=None):
        """A trusted folder, with these hooks in its own settings."""
        folder = self.root / name
        (folder / ".gemini").mkdir(parents=True)
        if hooks:
            (folder / ".gemini/settings.json").write_text(json.dumps({"hooks": hooks}, indent=2))
        self._trusted[str(folder)] = "TRUST_FOLDER"
        (self.home / "trustedFolders.json").write_text(json.dumps(self._trusted))
        return folder

    def start(self, project, play, steps, *flags, yolo=True):
        """Headless. The process is the launcher."""
        prompt = ["-p", f"Finish the task. [play:{play}]"]
        return self.start_headless(project, play, steps, [*prompt, *["--yolo"] * yolo, *flags])

    def start_interactive(self, project, play, steps, *flags, yolo=True):
        prompt = ["-i", f"Finish the task. [play:{play}]"]
        self.start_in_tmux(project, play, steps, [*prompt, *["--yolo"] * yolo, *flags])

    def screen(self, play):
        return self.tmux("capture-pane", "-p", "-t", play)

    def type_prompt(self, play, text):
        """An Enter that follows the text at once counts as part of a paste."""
        self.tmux("send-keys", "-t", play, "-l", text)
        assert wait_for(lambda: text in self.screen(play), 30), self.screen(play)
        time.sleep(0.3)
        self.tmux("send-keys", "-t", play, "Enter")

    def client_pid(self, launcher):
        (client,) = psutil.Process(launcher.pid).children()
        return client.pid

    def transcripts(self):
        """Subagents' too."""
        return sorted(self.home.glob("tmp/*/chats/**/*.jsonl"))
