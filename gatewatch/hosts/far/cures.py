"""Knows the words in which ssh, container engines and shells refuse, and what cures each."""

import os
import re

from gatewatch.config.hosts import HostConfig
from gatewatch.hosts.far.transport import by_hand
from gatewatch.masking import safe

_READ = 4096
"""Of the end of an output. A longer one could keep a pattern busy."""
_INSTALL = "install gatewatch there from your copy of its source, as with `pipx install ./gatewatch`"
_CURES = (
    (
        r"REMOTE HOST IDENTIFICATION HAS CHANGED|Host key for .* has changed",
        "its host key has changed; find out why, then run `{by_hand}` in a terminal and follow what ssh says",
    ),
    (
        r"Host key verification failed|authenticity of host",
        "its host key is not known; run `{by_hand}` once in a terminal, and check the key before you accept it",
    ),
    (
        r"ssh: connect to host .*: Connection refused",
        "nothing listens on its ssh port; start sshd there, or set `Port` for it in ~/.ssh/config",
    ),
    (
        r"ssh: Could not resolve hostname",
        "ssh knows no machine of that name; check the spelling, or set `HostName` for it in ~/.ssh/config",
    ),
    (
        r"No such command .serve.",
        f"its gatewatch is too old to serve; {_INSTALL}",
    ),
    (
        r"(?i)permission denied while trying to connect to the docker",
        "this user may not use Docker; join the `docker` group and log in again, or use rootless Docker",
    ),
    (
        r"(?i)(cannot|failed to) connect to (the docker (daemon|API)|podman)",
        "its container engine is not running; start Docker, or run `podman machine start`",
    ),
    (
        r"(?i)no such container|no container with name or ID|\(NotFound\): pods|container \S+ is not valid for pod",
        "there is no such container or pod; start it, or mend its name in `command`",
    ),
    (
        r"(?i)container \S+ is (not running|paused)|exec sessions on running containers|in a completed pod"
        r"|container not found \(",
        "its container is not running; start it",
    ),
    (
        r"\(Forbidden\): pods",
        "the cluster does not let this user run programs in the pod; ask for the right to `pods/exec`",
    ),
    (
        r"You must be logged in to the server|connection to the server \S+ was refused|Unable to connect to the server",
        "kubectl cannot reach the cluster or log in to it; make `kubectl get pods` work, in the right context",
    ),
    (
        r"exec \[POD\] \[COMMAND\] is not supported",
        'kubectl wants "--" as the last word of `command`; add it',
    ),
    (
        r"{program}\W{1,4}(command |executable file )?(not found|[Nn]o such file)"
        r"|(command not found|no such file or directory|Unknown command):? \S*{program}\b",
        f"`{{program}}` was not found there; set `program` to its full path, or {_INSTALL}",
    ),
    (
        r"not a TTY|Unable to use a TTY|serve is for another gatewatch",
        "`command` asks for a terminal; use -i and not -t",
    ),
    (
        r"Permission denied \(|Too many authentication failures|(?i:\bpass(word|phrase)\b.*:\s*\Z|a password is req)",
        "it wants a password or another key, and gatewatch answers no prompt; make `{by_hand}` work without one, "
        "as with `ssh-copy-id` and `ssh-add`",
    ),
)


def cure_for(host: HostConfig, *outputs: str) -> str:
    """Empty if none is known."""
    program = re.escape(os.path.basename(host.program))
    for pattern, cure in _CURES:
        if any(re.search(pattern.replace("{program}", program), each[-_READ:]) for each in outputs):
            return cure.format(by_hand=by_hand(host), program=safe(host.program))
    return ""
