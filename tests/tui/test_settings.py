"""Themes, NO_COLOR, keymaps and the terminal."""

import re
from pathlib import Path

import pytest
from rich.color import Color, ColorSystem

from gatewatch.config.keys import BINDINGS, resolve_keys
from gatewatch.config.load import parse_config
from gatewatch.errors import ConfigError
from gatewatch.themes.loader import Themes
from gatewatch.themes.theme import in_256_colours
from tests.support.scratch import REPOSITORY, run_gatewatch
from tests.tui.harness import dashboard
from tests.tui.night import night


def contrast(*colours):
    def luminance(colour):
        levels = [level / 255 for level in bytes.fromhex(colour[1:])]
        linear = [level / 12.92 if level <= 0.04045 else ((level + 0.055) / 1.055) ** 2.4 for level in levels]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    return max(map(luminance, colours)) / min(map(luminance, colours))


@pytest.mark.parametrize(
    ("name", "least"), [("dark", 4.5), ("light", 4.5), ("colour-blind", 4.5), ("high-contrast", 7)]
)
def test_text_is_readable_on_every_ground(paths, name, least):
    theme = Themes(paths).by_name[name]
    for ink in ("foreground", "muted", "accent", "stuck", "attention", "ok"):
        for ground in ("background", "bar", "selection"):
            assert contrast(getattr(theme, ink), getattr(theme, ground)) >= least, (ink, ground)


@pytest.mark.parametrize("name", ["dark", "light", "colour-blind", "high-contrast"])
def test_a_theme_keeps_its_grounds_apart_in_256_colours(paths, name):
    theme = in_256_colours(Themes(paths).by_name[name])
    drawn = {
        key: Color.parse(getattr(theme, key)).downgrade(ColorSystem.EIGHT_BIT).get_truecolor().hex
        for key in ("background", "bar", "selection", "muted")
    }
    assert drawn["background"] not in (drawn["bar"], drawn["selection"])
    assert contrast(drawn["muted"], drawn["selection"]) >= 4


@pytest.mark.slow
async def test_a_users_theme_is_remembered_and_a_broken_one_is_named(paths):
    folder = Path(paths.config_dir, "themes")
    folder.mkdir(parents=True)
    (folder / "my é.toml").write_bytes(b'\xef\xbb\xbfbackground = "#fdf6e3"\r\nforeground = "#073642"\r\n')
    (folder / "bad.toml").write_text('background = "blue"')
    async with dashboard(paths, night()) as ui:
        await ui.press("!")
        assert "bad.toml" in ui.text() and "#rrggbb" in ui.text()
        await ui.press("escape", "T", "j", "escape")
        assert ui.app.chosen_theme.name == "dark"
        await ui.press("T", "G", "enter")
        assert ui.app.main.query_one("#sessions").rich_style.bgcolor.name == "#fdf6e3"
    assert Themes(paths).starting("").name == "my é"
    assert Themes(paths).starting("light").name == "light"
    with pytest.raises(ConfigError, match=r"`ui\.theme`: there is no theme 'drak'"):
        Themes(paths).starting("drak")


async def test_no_color_draws_no_colour_and_still_marks_the_selection(paths, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with dashboard(paths, night()) as ui:
        for key, marked in (("1", "STORM"), ("b", "Cancel"), ("escape colon", "Bypass the gate")):
            await ui.press(*key.split())
            await ui.sees(marked)
            parts = [part for strip in ui.app.screen._compositor.render_strips() for part in strip if part.style]
            colours = [(part.text, colour) for part in parts for colour in (part.style.color, part.style.bgcolor)]
            assert [(text, colour) for text, colour in colours if colour and not colour.is_default] == []
            assert any((part.style.reverse or part.style.underline) and marked in part.text for part in parts)


async def test_a_keymap_moves_the_key_and_its_hints(paths):
    config = parse_config('[keys]\nbypass = "ctrl+x"\ndown = "x, comma"')
    async with dashboard(paths, night(), config) as ui:
        await ui.press("b", "j", "x", "comma")
        assert "api · seed" in ui.line("▶") and "^x bypass" in ui.text()
        await ui.press("ctrl+x")
        assert "Cancel" in ui.text()


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('bypas = "x"', "`keys.bypas`: unknown binding; did you mean `bypass`?"),
        ('bypass = "control-x"', "`keys.bypass`: 'control-x' is not a key"),
        ('bypass = "q"', "`keys.bypass`: 'q' is also the key of `quit`"),
    ],
)
def test_a_wrong_keymap_is_a_config_error(paths, line, problem):
    paths.config_dir.mkdir(parents=True)
    paths.config_file.write_text(f"[keys]\n{line}\n")
    done = run_gatewatch()
    assert done.returncode == 2 and str(paths.config_file) in done.stderr and problem in done.stderr


def test_the_default_keys_do_not_clash_and_are_all_documented():
    assert resolve_keys({name: binding.keys for name, binding in BINDINGS.items()}) == resolve_keys({})
    page = (REPOSITORY / "docs/dashboard.md").read_text()
    documented = {name: keys for keys, name in re.findall(r"^\| `(.+?)` \| .+ \| `([a-z-]+)` \|$", page, re.M)}
    assert {name: documented.get(name) for name in BINDINGS} == {name: each.keys for name, each in BINDINGS.items()}


def test_without_a_terminal_it_points_to_status():
    done = run_gatewatch()
    assert done.returncode == 2 and "needs a terminal" in done.stderr and "gatewatch status" in done.stderr


def test_a_newer_default_key_gives_way_to_a_config_that_already_used_it():
    keys = resolve_keys({"down": "x", "bypass": "t"})
    assert (keys["down"], keys["bypass"], keys["dismiss"], keys["test-gate"]) == (("x",), ("t",), (), ())
    with pytest.raises(ValueError, match="also the key of"):
        resolve_keys({"down": "x", "dismiss": "x"})
