"""A change of the config file leaves the rest of it as it was."""

import codecs
import stat

import pytest

from gatewatch.config.edit import ConfigFile, Edit
from gatewatch.errors import ConfigError, GatewatchError

SAVED = '''\
# mine
[[gate]]
match = "a.sh"  # why
token = """
[[gate]]
# not a comment"""

# about the daemon
[[supervisor]]
name = "d"
match = "d.sh"
probe = "tcp:localhost:1"

[[gate]]
match = "b.sh"
label = 'B'  # short

[recipes]
accept = [
  "agent-supervisor",  # at work
]'''
NEW = Edit("gate", {"match": "c.sh", "expected": True}, 2)
EDITS = [
    (Edit("gate", {"expected": True}, 0), SAVED.replace('comment"""\n', 'comment"""\nexpected = true\n')),
    (Edit("gate", {"label": "Bee"}, 1), SAVED.replace("'B'", "'Bee'")),
    (Edit("gate", {"label": None}, 1), SAVED.replace("label = 'B'  # short\n", "")),
    (NEW, SAVED + '\n\n[[gate]]\nmatch = "c.sh"\nexpected = true\n'),
    (Edit("recipes", {"accept": ["agent-supervisor", "dcg"]}), SAVED.replace("work\n", 'work\n  "dcg",\n')),
]
FORMS = [
    lambda text: text.encode(),
    lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    lambda text: codecs.BOM_UTF16_BE + text.replace("\n", "\r").encode("utf-16-be"),
]


@pytest.fixture
def file(scratch):
    return scratch / "config.toml"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("edit", "wanted"), EDITS)
def test_only_that_changes_however_the_file_was_saved(file, form, edit, wanted):
    file.write_bytes(form(SAVED))
    ConfigFile(file).write(edit)
    assert file.read_bytes() == form(wanted)


def test_inline_tables_and_dotted_keys_keep_their_form(file):
    file.write_text('recipes.ignore = ["dcg"] # no\ngate = [{match = "a"}, {match = "b"}]\nui.theme = "dark"\n')
    for edit in (NEW, Edit("gate", {"label": "A"}, 0), Edit("recipes", {"accept": ["claude-mem"]})):
        ConfigFile(file).write(edit)
    config, text = ConfigFile(file).config, file.read_text()
    assert [(rule.match, rule.label) for rule in config.gate] == [("a", "A"), ("b", ""), ("c.sh", "")]
    assert 'recipes.ignore = ["dcg"] # no\n' in text and 'recipes.accept = ["claude-mem"]' in text
    assert "[[" not in text and config.ui.theme == "dark"


@pytest.mark.parametrize("text", ["", "# only words", "gate = []", "[retry.patterns]\n'[gate]' = 1\n", "[recipes]"])
def test_a_first_block_and_a_first_recipe_go_into_any_file(file, text):
    file.write_text(text)
    for edit in (NEW._replace(place=0), Edit("recipes", {"accept": ["dcg"]})):
        ConfigFile(file).write(edit)
    config = ConfigFile(file).config
    assert (config.gate[0].match, config.recipes.accept) == ("c.sh", ("dcg",))
    assert file.read_text().startswith(text.removesuffix("]"))


def test_a_symlink_and_the_mode_stay_and_a_missing_target_is_made(file, scratch):
    file.symlink_to(target := scratch / "dotfiles/new/gatewatch.toml")
    ConfigFile(file).write(NEW._replace(place=0))
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == (NEW.toml(), 0o600)
    target.chmod(0o664)
    ConfigFile(file).write(Edit("gate", {"label": "C"}, 0))
    assert file.is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o664 and 'label = "C"' in target.read_text()
    assert list(target.parent.iterdir()) == [target]


def test_nothing_is_lost_where_it_cannot_be_done(file):
    file.write_text("[detect\n")
    with pytest.raises(ConfigError, match=r"is left alone.*not valid TOML"):
        ConfigFile(file)
    file.write_text(SAVED)
    with pytest.raises(ConfigError, match="would not load"):
        ConfigFile(file).write(Edit("supervisor", {"probe": "nonsense"}, 0))
    opened = ConfigFile(file)
    file.write_text(SAVED + "\n# more\n")
    with pytest.raises(GatewatchError, match="another program"):
        opened.write(NEW)
    file.chmod(0o444)
    with pytest.raises(GatewatchError, match="read-only") as refusal:
        ConfigFile(file).write(NEW)
    assert str(refusal.value).endswith(NEW.toml()) and file.read_text() == SAVED + "\n# more\n"
