"""Says why a host could not be reached, and what cures it."""

import shlex

from gatewatch import __version__
from gatewatch.config.hosts import HostConfig
from gatewatch.hosts.far.cures import cure_for
from gatewatch.hosts.far.transport import by_hand, uses_ssh
from gatewatch.hosts.wire.messages import PROTOCOL, Versions
from gatewatch.masking import safe


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _last_words(*outputs: bytes) -> str:
    lines = [each for output in outputs for each in _text(output).splitlines() if each.strip()]
    return safe(" ".join(lines[-2:]), 240)


def not_started(host: HostConfig, error: OSError) -> str:
    program = (host.command or ("ssh",))[0]
    one_word = " Each word of `command` is a string of its own." * (" " in program)
    return f"cannot run `{safe(program)}` on this machine ({error.strerror}); install it or mend the path.{one_word}"


def no_greeting(host: HostConfig, output: bytes, complaints: bytes, status: int | None) -> str:
    """`status` is None if the command was still running when the time was up."""
    said = f" It said: {words}" if (words := _last_words(output, complaints)) else ""
    if cure := cure_for(host, _text(complaints), _text(output)):
        return f"{cure}.{said}"
    check = f"check that `{by_hand(host)}` can run `{safe(host.program)} --version`"
    if status is None:
        return f"no answer in {host.timeout:g}s; {check} with no prompt, or raise its `timeout`.{said}"
    if status == 255 and uses_ssh(host):
        return f"ssh could not connect; check that `{by_hand(host)}` works.{said}"
    return f"its command exited with status {status} before gatewatch answered; {check}.{said}"


def only_chatter(output: bytes) -> str:
    return f"it prints text and no greeting from gatewatch; {_quieten(output)}"


def banner(output: bytes) -> str:
    return f"its login prints a banner before gatewatch starts, which is skipped; {_quieten(output)}"


def _quieten(output: bytes) -> str:
    words = safe(_text(output), 80)
    return f"make the shell's start-up files there print nothing unless the shell is interactive. It printed: {words}"


def mismatch(greeting: Versions) -> str:
    older = "there" if greeting.protocol < PROTOCOL else "here"
    return (
        f"its gatewatch {safe(greeting.version, 40)} speaks protocol {greeting.protocol}, and this one, "
        f"{__version__}, speaks {PROTOCOL}; upgrade gatewatch {older}, so that both ends have the same version."
    )


def invalid(error: Exception) -> str:
    return (
        f"it sent what gatewatch {__version__} cannot accept ({safe(str(error), 160)}); check that both ends have the "
        "same version, and that nothing else there writes to the link."
    )


def too_large() -> str:
    return "the request is too large to send; ask for less, as with --since."


def cut(host: HostConfig, complaints: bytes, heard: bool) -> str:
    said = f" It said: {words}" if (words := _last_words(complaints)) else ""
    if heard or said or uses_ssh(host):
        return f"the link has closed.{said}"
    return "the link closed right after the greeting; `command` must pass its input on, as `docker exec -i` does."


def silent(seconds: float) -> str:
    return f"the link fell silent for {seconds:g}s and was closed; check the network and its load."


def slow(seconds: float) -> str:
    return f"it is connected, but took more than {seconds:g}s to answer; try again, or raise its `timeout`."


def not_reading() -> str:
    return "it is connected, but has stopped reading its sessions; check its disk and its load."


def bad_config(problem: str) -> str:
    return f"its config does not load, so it sees no sessions; mend it there. {safe(problem, 600)}"


def unknown_outcome(host: str, cause: str) -> str:
    return (
        f"the result is unknown: the order went to {host}, and no answer came back, since {cause} It may or may not "
        f"have been carried out, and gatewatch does not repeat it; `gatewatch audit --host {shlex.quote(host)}` will "
        "tell."
    )
