"""Real OpenSSH on loopback, with scratch keys, config and accounts, and a home that is the test's."""

import os
import shlex
import socket
import subprocess
import sys
import sysconfig
from contextlib import suppress

import psutil

from tests.supervisors.daemons import free_port
from tests.support.rig import wait_for
from tests.support.scratch import REPOSITORY, kill_tree

UNPACKED = REPOSITORY / "build/openssh"
TARGET = "dev@build-box"
# As root, sshd needs /run/sshd and writes login records.
_OWN_MOUNTS = 'mount -t tmpfs none /run && mkdir /run/sshd && mount -t tmpfs none /var/log && exec "$@"'


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


class Ssh:
    """`bin` holds an `ssh` that reaches this server whatever it is asked for. Logins get `far_env`."""

    def __init__(self, folder, far_env):
        assert (UNPACKED / "usr/sbin/sshd").exists(), "OpenSSH is not unpacked; run `make build/openssh`"
        self.folder, self.bin, self.port, self._server = folder, folder / "bin", free_port(), None
        self.far_env = far_env | {"PATH": f"{folder}/far-bin:/usr/bin:/bin"}
        self.start_up, self.known_hosts = folder / "start-up", folder / "known_hosts"
        folder.mkdir(mode=0o700)
        libraries = [UNPACKED / top / sysconfig.get_config_var("MULTIARCH") for top in ("usr/lib", "lib")]
        self._env = {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": ":".join(map(str, libraries))}
        self._make_accounts(libraries[0] / "libnss_wrapper.so")
        self.trust(self.new_key("host"))
        self._user_key = self.new_key("user")
        self.authorise()
        self.install(f'exec {shlex.quote(sys.executable)} -m gatewatch "$@"')
        self._make_client()

    def new_key(self, name):
        """Returns its public half."""
        (self.folder / name).unlink(missing_ok=True)
        command = [UNPACKED / "usr/bin/ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / name]
        subprocess.run(command, env=self._env, check=True, stdin=subprocess.DEVNULL)
        return (self.folder / f"{name}.pub").read_text()

    def trust(self, key):
        self.known_hosts.write_text(f"[127.0.0.1]:{self.port} {key}")

    def authorise(self, options=""):
        (self.folder / "authorized_keys").write_text(f"{options} {self._user_key}".lstrip())

    def install(self, body):
        """As the far side's `gatewatch`."""
        return write_script(self.folder / "far-bin/gatewatch", body)

    def _make_accounts(self, nss_wrapper):
        """ssh and sshd find the home by the passwd entry, and not by $HOME."""
        self.start_up.touch()
        shell = write_script(self.folder / "shell", f'. {self.start_up}\nexec /bin/sh "$@"')
        tables = {
            "PASSWD": f"dev:*:{os.getuid()}:{os.getgid()}::{self.far_env['HOME']}:{shell}\n"
            "sshd:*:65533:65533::/run/sshd:/bin/false\n",
            "GROUP": f"dev:*:{os.getgid()}:\n",
            "SHADOW": "dev:*:19000:0:99999:7:::\n",
        }
        self._env["LD_PRELOAD"] = str(nss_wrapper)
        for name, text in tables.items():
            (self.folder / name).write_text(text)
            self._env[f"NSS_WRAPPER_{name}"] = str(self.folder / name)

    def _make_client(self):
        settings = {
            "HostName": "127.0.0.1", "Port": self.port, "IdentityFile": self.folder / "user", "IdentitiesOnly": "yes",
            "IdentityAgent": "none", "UserKnownHostsFile": self.known_hosts, "GlobalKnownHostsFile": os.devnull,
        }  # fmt: skip
        config = _write_config(self.folder / "ssh_config", settings)
        env = (f"{name}={value}" for name, value in self._env.items() if name != "PATH")
        command = ["env", *env, str(UNPACKED / "usr/bin/ssh"), "-F", str(config)]
        write_script(self.bin / "ssh", f'exec {shlex.join(command)} "$@"')

    def start(self, **changes):
        self.stop()
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}", "HostKey": self.folder / "host", "PidFile": "none",
            "AuthorizedKeysFile": self.folder / "authorized_keys", "StrictModes": "no", "UsePAM": "no",
            "PasswordAuthentication": "no", "KbdInteractiveAuthentication": "no", "PermitRootLogin": "yes",
            "PermitUserRC": "no", "PrintLastLog": "no", "DisableForwarding": "yes",
            "SetEnv": " ".join(f'"{name}={value}"' for name, value in self.far_env.items()),
        }  # fmt: skip
        # Later versions are split into several programs.
        settings |= {f"Sshd{each.name[5:].title()}Path": each for each in UNPACKED.glob("usr/lib/openssh/sshd-*")}
        config, log = _write_config(self.folder / "sshd_config", settings | changes), self.folder / "log"
        env = (f"{name}={value}" for name, value in self._env.items())
        command = ["env", "-i", *env, UNPACKED / "usr/sbin/sshd", "-D", "-e", "-f", config]
        own_mounts = ["unshare", "--mount", "sh", "-c", _OWN_MOUNTS, "sh"] if os.getuid() == 0 else []
        with log.open("w") as errors:
            self._server = subprocess.Popen([*own_mounts, *command], stdin=subprocess.DEVNULL, stderr=errors)
        assert wait_for(lambda: self._server.poll() is not None or self._listens()), log.read_text()
        assert self._server.poll() is None, log.read_text()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(self.port))) == 0

    def logins(self):
        """The processes of the connections that it has now, and all that they run."""
        return psutil.Process(self._server.pid).children(recursive=True)

    def cut(self):
        """Ends the server and its connections, and leaves what they ran to find that out. Returns those."""
        ran = []
        for process in [psutil.Process(self._server.pid), *self.logins()]:
            with suppress(psutil.NoSuchProcess):
                process.kill() if process.name().startswith("sshd") else ran.append(process)
        self._server.wait()
        self._server = None
        return ran

    def stop(self):
        if self._server:
            kill_tree(self._server.pid)
            self._server.wait()
            self._server = None


def _write_config(path, settings):
    path.write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
    return path
