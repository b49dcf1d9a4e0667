"""What a service would lack, of all that this terminal uses to reach other hosts."""

import os
from collections.abc import Mapping, Sequence

from gatewatch.config.hosts import HostConfig
from gatewatch.hosts.far.transport import uses_ssh

_NAMED = 5
_VARIABLES = {
    "docker": ("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY"),
    "podman": ("CONTAINER_HOST", "CONTAINER_CONNECTION", "CONTAINER_SSHKEY"),
    "kubectl": ("KUBECONFIG",),
}


def service_warnings(hosts: Sequence[HostConfig], env: Mapping[str, str]) -> list[str]:
    warnings = []
    if by_ssh := [host for host in hosts if uses_ssh(host)]:
        warnings.append(
            f"The service does not get this terminal's SSH_AUTH_SOCK, and nobody types a passphrase for it, so ssh to "
            f"{_names(by_ssh)} may fail there. In ~/.ssh/config, name an `IdentityAgent` that outlasts your login, or "
            "an `IdentityFile` that needs no agent."
        )
    for program, variables in _VARIABLES.items():
        users = [host for host in hosts if host.command and os.path.basename(host.command[0]) == program]
        if users and (lost := [name for name in variables if env.get(name)]):
            warnings.append(
                f"The service does not get {', '.join(lost)}, so {program} may not find {_names(users)}. "
                f"Say the same with {program}'s flags in `command`."
            )
    return warnings


def _names(hosts: list[HostConfig]) -> str:
    more = f" and {len(hosts) - _NAMED} more" * (len(hosts) > _NAMED)
    return ", ".join(host.name for host in hosts[:_NAMED]) + more
