"""What a rollout's name and first record say about its thread."""

import os
import re

from gatewatch.collectors.base import Record
from gatewatch.collectors.codex.calls import as_text
from gatewatch.collectors.records import table_of
from gatewatch.events import Thread
from gatewatch.masking import mask
from gatewatch.system.checkouts import DETACHED
from gatewatch.times import parse_timestamp

_THREAD_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NO_CAP = 0


def is_rollout(name: str) -> bool:
    return name.startswith("rollout-") and name.endswith((".jsonl", ".jsonl.zst"))


def stem(path: str) -> str:
    return os.path.basename(path).removesuffix(".zst").removesuffix(".jsonl")


def thread_id(path: str) -> str:
    found = _THREAD_ID.search(stem(path))
    return found[0] if found else stem(path)


def read_thread(meta: Record, fallback_id: str) -> Thread:
    """From the payload of a `session_meta` record."""
    own = as_text(meta.get("id")) or fallback_id
    thread = Thread(own, default_cap=_NO_CAP, closes_turns=True, born=parse_timestamp(meta.get("timestamp")))
    thread.project, thread.version = as_text(meta.get("cwd")), as_text(meta.get("cli_version"))
    if git := table_of(meta.get("git")):
        thread.branch = mask(as_text(git.get("branch"))) or DETACHED
    if isinstance(meta.get("source"), dict) or meta.get("parent_thread_id"):
        above = (as_text(meta.get(key)) for key in ("session_id", "parent_thread_id"))
        if root := next((other for other in above if other and other != own), ""):
            thread.session, thread.subagent = root, own
            task = as_text(meta.get("agent_path")).rpartition("/")[2]
            thread.title = mask(task or as_text(meta.get("agent_nickname")))
    return thread
