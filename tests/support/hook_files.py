"""Writes the files, other than settings, that Claude Code takes hooks from."""

import json
import time

import yaml

from tests.support.transcript import stamp


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def markdown(path, table, body="Go."):
    """A skill, a command or an agent."""
    name = path.parent.name if path.name == "SKILL.md" else path.stem
    return write(path, f"---\nname: {name}\ndescription: A test\n{yaml.safe_dump({'hooks': table})}---\n{body}\n")


def plugin(folder, table, name=""):
    write(folder / ".claude-plugin/plugin.json", {"name": name or folder.name})
    write(folder / "hooks/hooks.json", {"hooks": table})
    return folder


def marketplace(config, folder, entries):
    """A local one, called `market`."""
    write(folder / ".claude-plugin/marketplace.json", {"name": "market", "owner": {"name": "x"}, "plugins": entries})
    known = {"source": {"source": "directory", "path": str(folder)}, "installLocation": str(folder)}
    write(config / "plugins/known_marketplaces.json", {"market": known | {"lastUpdated": stamp(0)}})


def install(config, name, version, table):
    """Put a version of a plugin in the cache, make it current and enable it."""
    root = plugin(config / f"plugins/cache/market/{name}/{version}", table, name)
    listing = config / "plugins/installed_plugins.json"
    installed = json.loads(listing.read_text())["plugins"] if listing.exists() else {}
    now = stamp(time.time())
    first = installed.get(f"{name}@market", [{"installedAt": now}])[0]["installedAt"]
    entry = {"scope": "user", "installPath": str(root), "version": version, "installedAt": first, "lastUpdated": now}
    added = f"{name}@market" not in installed
    installed[f"{name}@market"] = [entry]
    write(listing, {"version": 2, "plugins": installed})
    if added:
        source = {"source": "url", "url": f"file://{config}/nowhere"}
        marketplace(config, config / "market", [{"name": key.partition("@")[0], "source": source} for key in installed])
        settings = config / "settings.json"
        content = json.loads(settings.read_text()) if settings.exists() else {}
        write(settings, content | {"enabledPlugins": dict.fromkeys(installed, True)})
    return root
