"""Which Gemini CLI sessions have a process, and what each is doing. The client records neither."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from msgspec.structs import replace

from gatewatch.collectors.containers import container_of
from gatewatch.collectors.gemini import files
from gatewatch.collectors.gemini.calls import SHELL, WRITERS
from gatewatch.collectors.gemini.clients import Client, Clients, client_folder
from gatewatch.collectors.gemini.matching import Chat, Match, match
from gatewatch.collectors.gemini.transcripts import Transcript, Transcripts
from gatewatch.collectors.processes import ProcessSampler, in_its_pane
from gatewatch.model.process import Child, Elsewhere, Presence, Process
from gatewatch.system.processes import UNREADABLE, working_folder
from gatewatch.text import encodable

_LOOK_EVERY = 0.5
_SETTLED = 2.5
"""By this long after a record, the hook or the command that follows it has a process."""
_SAMPLE_AGE, _QUIET_SAMPLE_AGE, _QUIET_AFTER = 1.0, 30.0, 60.0
_CLOCK_SLACK = 1.5
_TOOL_SHELL = "shopt -u promptvars"
_ASKING = {"ask_user": "input needed"} | dict.fromkeys((SHELL, *WRITERS, "exit_plan_mode"), "permission prompt")
"""These run as a child or take no time, so one that stays open with no child waits for a person."""

_TIED = "Gemini CLI records no pid. The process is inferred from its folder, its start time and its command line."
_UNTIED = (
    "Gemini CLI records no pid, and this session cannot be tied to one process. That it is alive is inferred, "
    "and no process gets a signal."
)
_STATE = "Gemini CLI records neither a turn's end nor an open prompt. The state is inferred from its child processes."
_LOSES_TRANSCRIPT = (
    "Gemini CLI takes back the turn of a headless run that is signalled. If this is the session's first turn, "
    "its next start in this project deletes the transcript, and the session cannot be resumed."
)


class Presences:
    def __init__(self, home: str) -> None:
        self._home = home
        self._clients, self._transcripts, self._sampler = Clients(home), Transcripts(), ProcessSampler()
        self._stores: dict[str, str] = {}
        self._containers: dict[Client, Elsewhere | None] = {}
        self._proofs: dict[Client, str] = {}
        self._owners: dict[str, Client] = {}
        self._current: list[Presence] = []
        self._looked = -_LOOK_EVERY

    def read(self) -> list[Presence]:
        if time.monotonic() - self._looked >= _LOOK_EVERY:
            self._owners = {}
            self._current = list(self._look()) if os.path.isdir(f"{self._home}/tmp") else []
            self._transcripts.forget_the_rest()
            self._looked = time.monotonic()
        return self._current

    def client_of(self, session: str) -> Client | None:
        """The one that runs it, or one that may."""
        return self._owners.get(session)

    def _look(self) -> Iterator[Presence]:
        running, projects = self._clients.running(), dict[str, list[Client]]()
        self._proofs = {client: self._proofs[client] for client in running if client in self._proofs}
        self._containers = {client: self._containers[client] for client in running if client in self._containers}
        for client in running:
            projects.setdefault(encodable(working_folder(client.process)), []).append(client)
        self._stores = {each: self._stores.get(each) or files.store_for(self._home, each) for each in projects if each}
        for project, store in self._stores.items():
            if store:
                yield from self._of_project(project, store, projects[project])

    def _of_project(self, project: str, store: str, clients: list[Client]) -> Iterator[Presence]:
        since = min(client.started for client in clients)
        transcripts = self._transcripts.written_since(f"{store}/chats", since)
        quiet = all(each.at != "turn" and time.time() - each.written > _QUIET_AFTER for each in transcripts)
        age = _QUIET_SAMPLE_AGE if quiet else _SAMPLE_AGE
        samples = {
            each: found for each in clients if (found := self._sampler.sample(each.process.pid, each.started, age))
        }
        for client, sample in samples.items():
            if not quiet and (session := client.session_of_its_hooks(_children_since([sample], client.started))):
                self._proofs[client] = session
        chats: dict[str, Chat] = {}
        for each in transcripts:
            born = min(each.born, chats[each.session].born) if each.session in chats else each.born
            chats[each.session] = Chat(born, each, _is_over(each, list(samples.values())))
        for pair in match(
            list(samples), list(chats.values()), files.typed_since(store, since), self._proofs, time.time()
        ):
            self._owners[pair.chat.latest.session] = pair.client
            yield self._describe(pair, project, samples)

    def _describe(self, found: Match, project: str, samples: dict[Client, Process]) -> Presence:
        client, transcript = found.client, found.chat.latest
        status, waiting_for = self._status(found, [samples[client]] if found.tied else list(samples.values()))
        inferred = {} if found.proven else {"pid": _TIED if found.tied else _UNTIED}
        elsewhere = self._container(client, project)
        return Presence(
            transcript.session,
            self._home,
            alive=True,
            process=_process(client, samples[client], elsewhere) if found.tied else None,
            witness=None if found.tied else (client.process.pid, client.started),
            status=status,
            status_since=client.started if status == "busy" else transcript.written,
            waiting_for=waiting_for,
            project=project,
            arguments=client.arguments,
            elsewhere=elsewhere,
            inferred=inferred if status == "busy" else inferred | {"state": _STATE},
        )

    def _status(self, found: Match, samples: list[Process]) -> tuple[Literal["busy", "idle", "waiting"], str]:
        transcript = found.chat.latest
        if found.client.headless:
            return "busy", ""
        if _is_over(transcript, samples):
            return "idle", ""
        below = f"{os.path.dirname(transcript.path)}/{transcript.session}"
        subagents = self._transcripts.written_since(below, transcript.written) if transcript.open_calls else []
        for thread in (transcript, *subagents):
            call = next(iter(thread.open_calls.values()), None)
            if call and call.tool in _ASKING and _is_settled(thread) and not _children_since(samples, call.time):
                return "waiting", _ASKING[call.tool]
        return "busy", ""

    def _container(self, client: Client, project: str) -> Elsewhere | None:
        if client not in self._containers:
            with suppress(*UNREADABLE):
                self._containers[client] = container_of(client.process, project, client_folder(self._home))
        return self._containers.get(client)


def _is_settled(transcript: Transcript) -> bool:
    return time.time() - transcript.written >= _SETTLED


def _children_since(samples: list[Process], moment: float) -> list[Child]:
    """The clients' own, which leaves out what an older server or command has started since."""
    own = (child for sample in samples for child in sample.children if child.parent == sample.pid)
    return [child for child in own if child.started >= moment - _CLOCK_SLACK]


def _is_over(transcript: Transcript, samples: list[Process]) -> bool:
    if transcript.at != "stop":
        return transcript.at == "rest"
    hooks = (child for child in _children_since(samples, transcript.written) if _TOOL_SHELL not in child.command)
    return _is_settled(transcript) and not any(hooks)


def _process(client: Client, sample: Process, elsewhere: Elsewhere | None) -> Process:
    warning = _LOSES_TRANSCRIPT * client.headless
    return in_its_pane(
        replace(sample, headless=client.headless, elsewhere=elsewhere, signal_warning=warning), client.env
    )
