"""Run the real GitHub Copilot CLI, offline, against a scripted Chat Completions API on loopback.

Only the model is scripted. The client gets a scratch home, an empty environment and a dummy key.
"""

import json
import time
import uuid

from tests.support.client_rig import ClientRig, ScriptedHandler, ScriptedServer
from tests.support.rig import DUMMY_KEY
from tests.support.scratch import REPOSITORY

VERSION = "1.0.102"
TOKENS_A_REPLY = 1050


def reply(text="", *calls, delay=0.0):
    return {"text": text, "calls": calls, "delay": delay}


def function(name, /, **arguments):
    return {"name": name, "arguments": json.dumps(arguments)}


def say(text, delay=0.0):
    """A reply that tries to end the turn."""
    return reply(text, delay=delay)


def shell(command, delay=0.0):
    return reply("", function("bash", command=command, description="Run a command"), delay=delay)


def delegate(play):
    """A reply that starts a subagent, which follows the play of that name in `rig.api.plays`."""
    task = {"name": play, "description": "Look into it", "prompt": f"Look into it. [play:{play}]"}
    return reply("", function("task", agent_type="general-purpose", mode="sync", **task))


def api_error(status, message):
    return {"status": status, "message": message, "delay": 0.0}


def command_hook(command, **more):
    """One entry in an event's list, in Copilot's own shape."""
    return {"type": "command", "bash": command, **more}


class _ChatCompletions(ScriptedHandler):
    def do_POST(self):
        request = self.read_request()
        # A request without tools is a side request, such as the one for the session's name.
        prompts = [each for each in request["messages"] if each["role"] == "user" and request.get("tools")]
        step = self.server.step_for(prompts) or say("Scripted run")
        time.sleep(step["delay"])
        if "status" in step:
            return self.send(step["status"], "application/json", json.dumps({"error": {"message": step["message"]}}))
        message = {"role": "assistant", "content": step["text"] or None}
        for index, call in enumerate(step["calls"]):
            entry = {"index": index, "id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": call}
            message.setdefault("tool_calls", []).append(entry)
        streams = request.get("stream")
        choice = {"index": 0, "finish_reason": "tool_calls" if step["calls"] else "stop"}
        body = json.dumps({
            "id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": request["model"],
            "object": "chat.completion.chunk" if streams else "chat.completion",
            "choices": [choice | {"delta" if streams else "message": message}],
            "usage": {"prompt_tokens": TOKENS_A_REPLY - 50, "completion_tokens": 50, "total_tokens": TOKENS_A_REPLY},
        })  # fmt: skip
        if streams:
            return self.send(200, "text/event-stream", f"data: {body}\n\ndata: [DONE]\n\n")
        self.send(200, "application/json", body)


class CopilotRig(ClientRig):
    """Sessions with different plays can run at once. They share the API, the home and the user's hooks."""

    def __init__(self, root):
        found = list(REPOSITORY.glob(f".clients/copilot-{VERSION}/node_modules/@github/copilot-linux*/copilot"))
        assert found, f"Copilot CLI {VERSION} is not installed; run `make clients`"
        super().__init__(root, [str(found[0])], ScriptedServer(_ChatCompletions))
        self.client, self.home, self._trusted = str(found[0]), root / "home/.copilot", []
        self.home.mkdir(parents=True, exist_ok=True)
        self.env |= {
            "COPILOT_HOME": str(self.home), "COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": "gpt-4.1", "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
            "COPILOT_PROVIDER_BASE_URL": f"http://127.0.0.1:{self.api.server_port}/v1",
            # The client unpacks itself at its first start, which takes seconds. All rigs share the result.
            "COPILOT_CACHE_HOME": str(REPOSITORY / "build/copilot-cache"),
        }  # fmt: skip

    def project(self, name, trusted=True):
        folder = self.root / name
        folder.mkdir()
        if trusted:
            self._trusted.append(str(folder))
            (self.home / "config.json").write_text(json.dumps({"trustedFolders": self._trusted}, indent=2))
        return folder

    def install_hooks(self, project, table, name="gates"):
        """Write a hook file of the project, or of the user if `project` is None. Returns its path."""
        path = (project / ".github" if project else self.home) / f"hooks/{name}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"version": 1, "hooks": table}, indent=2) + "\n")
        return path

    def start(self, project, play, steps, *arguments, allow_tools=True):
        allowed = ["--allow-all-tools"] if allow_tools else []
        command = ["-p", f"Finish the task. [play:{play}]", *allowed, *arguments]
        return self.start_headless(project, play, steps, command)

    def start_interactive(self, project, play, steps, *flags):
        self.start_in_tmux(project, play, steps, [*flags, "-i", f"Finish the task. [play:{play}]"])

    def transcripts(self):
        return sorted(self.home.glob("session-state/*/events.jsonl"))

    def session_id(self, play):
        """The id of the session that was given this play, or None if it has written nothing yet."""
        return next((path.parent.name for path in self.transcripts() if f"[play:{play}]" in path.read_text()), None)
