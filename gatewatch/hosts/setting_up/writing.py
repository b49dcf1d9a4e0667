"""What every change of the config shares: the preview of its TOML, and writing exactly that."""

from collections.abc import Callable, Iterable

from gatewatch.config.edit import ConfigFile, Edit
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Outcome
from gatewatch.errors import GatewatchError, UsageError
from gatewatch.model.session import Session
from gatewatch.system.files import locked
from gatewatch.text import clean, plural

_MOST_NAMED = 4


def previewed(context: Context, edit_of: Callable[[ConfigFile], Edit], done: str) -> Plan:
    """The caller adds the action, the title and the reach.

    The edit is worked out again on the file as it then is, so that nothing saved meanwhile is lost.
    """
    file = ConfigFile(context.paths.config_file)
    shown = edit_of(file)
    file.after(shown)
    file.check_writable(shown)

    def apply(context: Context) -> Outcome:
        with locked(context.paths.state_dir / "config-lock"):
            now = ConfigFile(file.path)
            if (edit := edit_of(now)).toml() != shown.toml():
                raise GatewatchError(f"{file.path} has changed since the preview, and this would too; ask again")
            now.write(edit)
        return Outcome(done)

    verb = "changes" if shown.known_by or (shown.place is None and shown.table in file.tables) else "adds"
    return Plan("", "", [f"{verb} this in {file.path}:\n{shown.toml().rstrip()}"], [], apply, writes_config=True)


def plain_text(key: str, text: str) -> str:
    """What is written must be what the preview can show."""
    if clean(text) != text or not text.isprintable():
        raise UsageError(f"the {key} holds a line break or an invisible character; remove it")
    return text.strip()


def session_names(sessions: Iterable[Session]) -> str:
    found = list({session.id: session for session in sessions}.values())
    more = f" and {len(found) - _MOST_NAMED} more" if len(found) > _MOST_NAMED else ""
    return f"{plural(len(found), 'session')} now: {', '.join(each.title for each in found[:_MOST_NAMED])}{more}"
