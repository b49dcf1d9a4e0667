"""An organisation's settings: the managed folder, macOS's MDM, and the client's copy of the server's."""

import os
import pwd
from collections.abc import Iterator
from contextlib import suppress

from gatewatch.collectors.claude.survey import Layer, Survey
from gatewatch.system.files import read_regular

_MAC_FOLDER = "/Application Support/ClaudeCode"
_PROFILE = "com.anthropic.claudecode.plist"


def policy_layers(survey: Survey, config_dir: str, managed_dir: str) -> list[Layer]:
    """Weakest first. Which of them a client heeds cannot be seen from outside, so all count."""
    folder = f"{managed_dir}/managed-settings.d"
    paths = [f"{managed_dir}/managed-settings.json"]
    paths += [f"{folder}/{name}" for name in survey.listing(folder) if name.endswith(".json")]
    layers = [Layer("managed", path, survey.read(path)) for path in paths]
    if given := survey.json_flag("--managed-settings"):
        layers.insert(0, Layer("managed", *given))
    delivered = [(path, survey.read(path, _load_profile)) for path in _profiles(managed_dir)]
    delivered.append((cache := f"{config_dir}/remote-settings.json", survey.read(cache)))
    layers += [Layer("managed", path, content) for path, content in delivered if content]
    if any(layer.content.get(key) for layer in layers for key in ("policyHelper", "policyHelpers")):
        survey.miss("policy that a helper program computes")
    return layers


def _profiles(managed_dir: str) -> Iterator[str]:
    """The device's and the user's, in the Library that holds the managed folder."""
    if managed_dir.endswith(_MAC_FOLDER):
        folder = f"{managed_dir.removesuffix(_MAC_FOLDER)}/Managed Preferences"
        yield f"{folder}/{_PROFILE}"
        with suppress(KeyError):
            yield f"{folder}/{pwd.getpwuid(os.getuid()).pw_name}/{_PROFILE}"


def _load_profile(path: str) -> object:
    import plistlib  # Only a managed Mac needs it.

    data = read_regular(path)
    try:
        return plistlib.loads(data)
    except Exception:  # Its two parsers raise half a dozen unrelated types.
        raise ValueError("is not a valid property list") from None
