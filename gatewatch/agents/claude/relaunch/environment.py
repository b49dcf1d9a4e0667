"""A run gets its own environment back, and nothing of the operator's but the secrets that it had already."""

import hashlib
import os
import re
from collections.abc import Mapping

from gatewatch.agents.claude.relaunch.launches import Launch
from gatewatch.errors import GatewatchError
from gatewatch.masking import mask
from gatewatch.masking.names import Secrecy, secrecy

_OF_ITS_TERMINAL = re.compile(
    r"_|OLDPWD|SHLVL|TMUX\w*|STY|WINDOWID|SSH_(?:TTY|CLIENT|CONNECTION)|INVOCATION_ID|JOURNAL_STREAM|NOTIFY_SOCKET"
    r"|(?:XDG|TERM|ITERM|STARSHIP|ATUIN|WT|SHELL)_(?:SESSION|PROFILE|HISTORY)\w*|(?:VSCODE|KITTY|WEZTERM|WARP)_\w+"
    r"|GNOME_TERMINAL_\w+|LS_COLORS|LaunchInstanceID|SECURITYSESSIONID|DBUS_STARTER_\w+"
)
_RANDOM = re.compile(r"(?=[A-Za-z0-9+_=]*[0-9])(?=[A-Za-z0-9+_=]*[A-Za-z])[A-Za-z0-9+_=]{20}|[0-9a-f]{8}-[0-9a-f-]{27}")


def digest(salt: str, value: str) -> str:
    """Slow and short, so that it does not give a weak password away."""
    return hashlib.pbkdf2_hmac("sha256", os.fsencode(value), salt.encode(), 20_000, 4).hex()


def _may_be_secret(name: str, value: str) -> bool:
    """It errs toward yes, which at worst asks the operator for the variable."""
    if mask(f"{name}={value}") != f"{name}={value}" or mask(value) != value or secrecy(name) is Secrecy.SURE:
        return bool(value)
    if value.startswith(("/", "unix:path=")):
        return False
    return bool(_RANDOM.search(value[:4000])) or (secrecy(name) is Secrecy.MAYBE and not value.isdigit())


def split_environment(env: Mapping[str, str], salt: str) -> tuple[dict[str, str], dict[str, str]]:
    """The plain values, and digests of the others."""
    kept = {name: value for name, value in env.items() if not _OF_ITS_TERMINAL.fullmatch(name)}
    secrets = {name: digest(salt, value) for name, value in kept.items() if _may_be_secret(name, value)}
    return {name: value for name, value in kept.items() if name not in secrets}, secrets


def restored_environment(launch: Launch, own: Mapping[str, str]) -> dict[str, str]:
    """Another key may have more rights, and a gate that lacks its key may let everything through."""
    lacking = [name for name, was in launch.secrets.items() if digest(launch.salt, own.get(name, "")) != was]
    if lacking:
        raise GatewatchError(
            f"gatewatch stores no secret, and its environment does not have the run's {', '.join(sorted(lacking))}; "
            "start gatewatch with the same value"
        )
    return launch.env | {name: own[name] for name in launch.secrets}
