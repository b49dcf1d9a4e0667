"""A folder holds `NAME.toy` transcripts, a `NAME.pid` for each running session, and its Stop hook in `stop-hook`."""

from pathlib import Path

import msgspec
import psutil

from gatewatch.events import Prompt, Prose, Refused, Reply, StopChecked, Thread, ToolCall
from gatewatch.model.process import Presence, Process
from gatewatch.model.setup import HookDef, Setup
from gatewatch.system.liveness import start_time


class ToyParser(msgspec.Struct):
    session: str

    def feed(self, record, out):
        time, text = record["at"], record["text"]
        out.append(Thread(self.session, project=record["in"], default_cap=0))
        match record["toy"]:
            case "asked":
                out.append(Prompt(time, text))
            case "runs":
                out += [Reply(time), ToolCall(time, f"call {time}", "Shell", text, shell=True)]
            case "blocked":
                refusal = Refused(time, f"{self.session} {time}", "hook", text, "Stop", record["by"])
                out += [Reply(time), Prose(time, "Done."), refusal, StopChecked(time)]


class ToyFormat:
    name, rank = "toy", 0

    def recognises(self, record):
        return "toy" in record

    def identity(self, path):
        return path

    def parser(self, path, saved):
        return msgspec.msgpack.decode(saved, type=ToyParser) if saved else ToyParser(Path(path).stem)


class ToyCollector:
    agent, format, shim_reaches = "toy", ToyFormat(), False

    def __init__(self, folder):
        self.config_dir, self._folder = str(folder), folder

    def roots(self):
        return [self.config_dir]

    def transcripts(self):
        return map(str, self._folder.glob("*.toy"))

    def owns(self, path):
        return Path(path).parent == self._folder and path.endswith(".toy")

    def presences(self):
        pids = {file.stem: int(file.read_text()) for file in self._folder.glob("*.pid")}
        return [
            Presence(name, self.config_dir, True, Process(pid, start_time(psutil.Process(pid)), headless=True))
            for name, pid in pids.items()
        ]

    def setup(self, project, presence):
        files = self._folder.glob("stop-hook")
        return Setup(tuple(HookDef("Stop", file.read_text(), file.read_text(), str(file), "user") for file in files))

    def resume_command(self, session):
        return "toy", "--again", session
