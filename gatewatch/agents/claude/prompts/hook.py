"""The hook's side: says what is asked, waits while the prompt is open, and turns a reply into a decision.

A Yes in the terminal leaves it running, so it ends by itself. Waiting took 22 MB and about 0.5% of a core, on Linux
with two cores. While another prompt keeps the session waiting, a slow call that was approved in the terminal still
shows as open, unless it is a shell command.
"""

import fcntl
import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import psutil

from gatewatch.agents.claude.prompts.rivals import rival_hooks
from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.denials import OPERATORS_DENY
from gatewatch.collectors.claude.hook_call import HookCall
from gatewatch.collectors.claude.prompt_files import LONGEST_WAIT, REPORTS_WITHIN, Asking, Reply, prompt_folder, sweep
from gatewatch.collectors.claude.prompt_trace import in_foreground, trace
from gatewatch.collectors.own_hooks import ANSWER_NAME
from gatewatch.masking.tool_input import hides_code, mask_fields
from gatewatch.model.questions import Part, kind_of, parts_of
from gatewatch.paths import Paths
from gatewatch.system.files import private_dir, read_regular, staged, stamp
from gatewatch.system.liveness import runs

_POLL = 0.1
_FLICKER = 0.5
"""The client may call itself busy for a moment between two parallel prompts."""


class _Watch:
    """What the client's files say of the prompt. They are read again only when one has changed."""

    def __init__(self, asking: Asking, parent: str, config_dir: Path) -> None:
        self.waiting = self.over = False
        self._asking, self._parent, self._client = asking, parent, psutil.Process(int(os.environ["CLAUDE_PID"]))
        self._registry, self._settings = config_dir / f"sessions/{self._client.pid}.json", config_dir / "settings.json"
        self._stamps: object = None
        self._wanted = True

    def may_wait(self) -> bool:
        asking = self._asking
        stamps = [stamp(str(file)) for file in (self._registry, self._settings, self._parent, asking.transcript)]
        if stamps != self._stamps:
            self._stamps = stamps
            with suppress(ValueError):  # It was caught half-written.
                entry = json.loads(read_regular(self._registry))
                self.waiting = entry.get("status") == "waiting" and entry.get("sessionId") == asking.session
            settings = read_regular(self._settings)
            # A background subagent's dialog opens only when its hooks have ended.
            self._wanted = (not asking.subagent or in_foreground(asking.transcript, self._parent)) and (
                not settings or ANSWER_NAME.encode() in settings.replace(b"\0", b"")
            )
            self.over = self._wanted and trace(asking).over
        return self._wanted and runs(self._client)


def wait_for_answer(data: bytes, data_dir: Path, began: float) -> str:
    """What to print; empty leaves the prompt to the terminal."""
    call, given = HookCall.parse(data), json.loads(data)
    tool, tool_input, config_dir = given["tool_name"], given["tool_input"], Path(given["transcript_path"]).parents[2]
    asking = Asking(
        os.urandom(5).hex(), call.session, call.transcript, began, os.getpid(), hashlib.sha256(data).hexdigest(),
        tool, mask_fields(tool_input), call.subagent, hides_code=hides_code(tool_input),
    )  # fmt: skip
    watch, deadline = _Watch(asking, given["transcript_path"], config_dir), time.monotonic() + REPORTS_WITHIN
    while (wanted := watch.may_wait()) and (watch.over or not watch.waiting) and time.monotonic() < deadline:
        time.sleep(_POLL)
    if not wanted or watch.over or not watch.waiting:
        return ""
    from gatewatch.collectors.claude.settings import SettingsReader  # A background subagent need not wait for it.

    setup = SettingsReader(config_dir, Paths.from_env().managed_dir).setup(call.project, None)
    with _published(msgspec.structs.replace(asking, rivals=rival_hooks(setup, tool, data_dir)), data_dir) as ask:
        reply = _await_reply(watch, ask)
    if reply is None or reply.digest != asking.digest:
        return ""
    output = {"hookEventName": "PermissionRequest", "decision": _decision(reply, tool, tool_input)}
    return json.dumps({"hookSpecificOutput": output})


@contextmanager
def _published(asking: Asking, data_dir: Path) -> Iterator[Path]:
    sweep(data_dir)
    ask = private_dir(prompt_folder(data_dir)) / f"{asking.id}.ask"
    with staged(ask, msgspec.json.encode(asking)) as draft, draft.open("r+b") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        try:
            draft.replace(ask)
            with suppress(OSError):  # A dashboard watches that folder, and so looks at once.
                (data_dir / "log/prompted").write_bytes(b"\n")
            yield ask
        finally:
            ask.unlink(missing_ok=True)


def _await_reply(watch: _Watch, ask: Path) -> Reply | None:
    began = seen_open = time.monotonic()
    mailbox = ask.with_suffix(".reply")
    while watch.may_wait() and not watch.over and ask.exists() and (now := time.monotonic()) < began + LONGEST_WAIT:
        if watch.waiting:
            seen_open = now
            with suppress(FileNotFoundError):
                data = read_regular(mailbox)
                mailbox.unlink()
                return msgspec.json.decode(data, type=Reply)
        elif now > seen_open + _FLICKER:
            break
        time.sleep(_POLL)
    return None


def _unmasked(said: str, part: Part) -> str:
    """An option is picked by its label as that was shown."""
    for label, _ in part.options:
        said = said.replace(mask_fields(label), label)
    return said


def _decision(reply: Reply, tool: str, tool_input: Record) -> Record:
    """The client ignores a bare allow for a question or a plan."""
    if reply.behavior == "deny":
        return {"behavior": "deny", "message": " They say: ".join([OPERATORS_DENY, *reply.words])}
    if kind_of(tool) == "question":
        pairs = zip(parts_of(tool_input), reply.words, strict=True)
        tool_input = tool_input | {"answers": {part.text: _unmasked(said, part) for part, said in pairs}}
    return {"behavior": "allow"} | ({} if kind_of(tool) == "permission" else {"updatedInput": tool_input})
