"""The commands that reach a host, and the cures for what they answer. The texts are those of the real programs."""

import shlex

import pytest

from gatewatch.config.hosts import HostConfig
from gatewatch.config.load import parse_config
from gatewatch.errors import ConfigError
from gatewatch.hosts.far import failures
from gatewatch.hosts.far.transport import serve_command, terminal_command

SHOP = HostConfig("shop", command=("docker", "exec", "-i", "shop"))
ATTACH = ("tmux", "-S", "/tmp/a b", "attach-session")
MISSING = "`gatewatch` was not found there"
SAID = {
    "no such container or pod": [
        "Error response from daemon: No such container: gatewatch",
        'Error: no container with name or ID "shop" found: no such container',
        'Error from server (NotFound): pods "gatewatch" not found',
        "Error from server: container foo is not valid for pod shop",
    ],
    "container is not running": [
        "Error response from daemon: container 82bf8ab42438 is not running",
        "Error: can only create exec sessions on running containers",
        "Error: OCI runtime error: the container `5475adea1a2d` is paused.",
        "error: cannot exec into a container in a completed pod; current phase is Succeeded",
        'error: error executing remote command: error executing command in container: container not found ("shop")',
    ],
    "engine is not running": [
        "Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is the docker daemon running?",
        "Cannot connect to Podman. Please verify",
    ],
    "`docker` group": [
        "Got permission denied while trying to connect to the Docker daemon socket at unix:///var/run/docker.sock",
        "permission denied while trying to connect to the docker API at unix:///var/run/docker.sock",
    ],
    "`pods/exec`": ['Error from server (Forbidden): pods "shop" is forbidden: User "dev" cannot get resource'],
    "`kubectl get pods`": [
        "error: You must be logged in to the server (Unauthorized)",
        "The connection to the server localhost:8080 was refused - did you specify the right host or port?",
    ],
    '"--" as the last word': ["error: exec [POD] [COMMAND] is not supported anymore. Use exec [POD] -- [COMMAND]"],
    "use -i and not -t": ["the input device is not a TTY"],
    MISSING: [
        'OCI runtime exec failed: exec failed: container_linux.go:349: starting container process caused "exec: '
        '\\"gatewatch\\": executable file not found in $PATH": unknown',
        'Error: runc: unable to start container process: exec: "gatewatch": executable file not found in $PATH',
        "Error: crun: executable file `gatewatch` not found in $PATH: No such file or directory",
        "Unable to use a TTY - input is not a terminal or the right kind of file\nsh: 1: gatewatch: not found",
        "bash: line 1: gatewatch: command not found",
        "zsh:1: command not found: gatewatch",
        "nsenter: failed to execute gatewatch: No such file or directory",
        "env: ‘gatewatch’: No such file or directory",
    ],
    "exited with status 1": ["gatewatch: /home/dev/.local/state/gatewatch/history.db: No such file or directory"],
}


@pytest.mark.parametrize(("cure", "said"), [(cure, said) for cure in SAID for said in SAID[cure]])
def test_each_refusal_has_its_cure(cure, said):
    # Docker prints some errors on standard output.
    for outputs in ((said.encode(), b""), (b"", said.encode())):
        assert cure in failures.no_greeting(SHOP, *outputs, 1)


def test_no_cure_installs_by_the_bare_name():
    for said in (SAID[MISSING][0], "Error: No such command 'serve'."):
        cure = failures.no_greeting(SHOP, b"", said.encode(), 1)
        assert "`pipx install ./gatewatch`" in cure and "install gatewatch`" not in cure


@pytest.mark.parametrize(
    ("command", "serve", "terminal"),
    [
        ("docker exec -i shop", "docker exec -i shop", "docker exec -i -t shop"),
        ("sudo -i podman exec -i shop", "sudo -i podman exec -i shop", "sudo -i podman exec -i -t shop"),
        ("kubectl exec -i shop --", "kubectl exec -i shop --", "kubectl exec -i -t shop --"),
        ("kubectl exec -i shop", "kubectl exec -i shop --", "kubectl exec -i -t shop --"),
        ("env -i", "env -i", "env -i"),
    ],
)
def test_a_command_gets_the_program_as_its_last_words(command, serve, terminal):
    host = HostConfig("shop", command=tuple(command.split()))
    assert serve_command(host) == [*serve.split(), "gatewatch", "serve"]
    assert terminal_command(host, ATTACH) == (*terminal.split(), *ATTACH)


def test_ssh_asks_nothing_lends_nothing_and_quotes_for_the_far_shell():
    host = HostConfig("build", "dev@box", program="~/my bin/gatewatch")
    serve, attach = serve_command(host), terminal_command(host, ATTACH)
    assert serve[-3:] == ["--", "dev@box", "~/'my bin/gatewatch' serve"] and "BatchMode=yes" in serve
    assert attach[-3:-1] == ("--", "dev@box") and tuple(shlex.split(attach[-1])) == ATTACH
    assert all({"-a", "-x", "ClearAllForwardings=yes", "ControlMaster=no"} <= set(each) for each in (serve, attach))


@pytest.mark.parametrize(
    "keys",
    ["", 'ssh = "-oProxyCommand=x"', 'ssh = "a b"', 'ssh = "a"\ncommand = ["b"]', 'command = [""]',
     'command = ["a\\u0000"]', 'ssh = "a"\ntimeout = 0', 'ssh = "a"\n[[host]]\nname = "build"\nssh = "b"'],
)  # fmt: skip
def test_a_block_that_cannot_work_is_refused(keys):
    with pytest.raises(ConfigError, match="host"):
        parse_config(f'[[host]]\nname = "build"\n{keys}')
