"""Refusals on several machines, and ways to come between this machine and a far one."""

import threading
import time

from tests.support.transcript import Transcript


def refused(paths, *calls, project="/home/dev/shop"):
    """A finished session with a refusal for each (minutes ago, command, reason)."""
    chat = Transcript(paths.claude_dirs[0], project, start=time.time() - 60 * calls[0][0] - 30)
    chat.prompt()
    for minutes, command, reason in calls:
        chat.now = time.time() - 60 * minutes
        chat.deny(reason=reason, command=command)
    return chat.say()


def through(machine, program, *arguments):
    """Its block, with a program that gets all that is sent to it and passes it on."""
    count = len(arguments)
    words = " ".join(f'"${place}"' for place in range(1, count + 1))
    script = f'{program} {words} | {{ shift {count}; exec "$@"; }}'
    return machine.block(command=["sh", "-c", script, "sh", *arguments, *machine.command])


def tamper(fleet, name, kind, change):
    """`change` gets that host's true answer to each query of that kind, and returns what arrives instead."""
    host = fleet._members.far[name]
    ask = host.ask
    host.ask = lambda query: change(ask(query)) if isinstance(query, kind) else ask(query)


class Brake:
    """For `tamper`: each answer waits for a `release`."""

    def __init__(self):
        self.reached, self._room = 0, threading.Semaphore(0)

    def __call__(self, answer):
        self.reached += 1
        self._room.acquire(timeout=60)
        return answer

    def release(self, count=1):
        self._room.release(count)
