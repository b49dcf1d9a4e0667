"""The files that a wrapped hook runs: the client's wrapper, its part of the shim, and the shim itself."""

import os
import shlex
from pathlib import Path

from gatewatch.collectors.wrapping import wrapper_path
from gatewatch.control.shim import scripts
from gatewatch.control.shim.dialect import Dialect
from gatewatch.control.shim.joining import joined
from gatewatch.hook_events import holds
from gatewatch.paths import Paths


def wrap_scripts(paths: Paths, agent: str, dialect: Dialect) -> scripts.Scripts:
    """The wrapper comes last, since it sets the others to work."""
    source, wrapper = Path(__file__).parent, wrapper_path(paths.data_dir, agent)
    handover = (source / "wrapper.sh").read_text().replace("@AGENT@", agent)
    table = "".join(f"|{event} {holds(event)} {' '.join(words)} " for event, words in dialect.events.items())
    parts = [joined(path) for path in (source / "wrapped.sh", dialect.script)]
    tools = "".join(f"|{given} {shown}" for given, shown in dialect.tools.items())
    # As in the shim, a group makes a copy that is cut short do nothing.
    start = f'{{ gw_events={shlex.quote(table)} gw_tools={shlex.quote(tools)}; gw_serve_wrapped "${{3-}}"; }}\n'
    return {
        **scripts.own_copy(paths),
        wrapper.with_suffix(".bash"): "\n".join([*parts, start]).encode(),
        wrapper: os.fsencode(handover.replace("@SHIM@", shlex.quote(str(scripts.shim_path(paths))))),
    }


def can_hand_over(paths: Paths, agent: str) -> bool:
    """Cheap. The files may still be those of another version."""
    wrapper = wrapper_path(paths.data_dir, agent)
    return wrapper.is_file() and wrapper.with_suffix(".bash").is_file() and scripts.can_run(scripts.shim_path(paths))
