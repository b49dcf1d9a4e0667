import pytest

from gatewatch.control.input_box import typed_text

RULE = "\x1b[38;5;244m" + "─" * 40
CURSOR = "\x1b[7m \x1b[0m"


@pytest.mark.parametrize(
    ("box", "held"),
    [
        (f"\x1b[39m❯\xa0{CURSOR}", ""),
        ("❯\xa0\x1b[7mT\x1b[0;2mry “fix the tests”\x1b[0m", ""),
        ("\x1b[1m›\x1b[0m \x1b[2mAsk Codex to do anything\x1b[0m", ""),
        (f"❯\xa0half typed{CURSOR}", "halftyped"),
        ("❯\xa0\x1b[7mx\x1b[0m", "x"),
        ("❯\xa0\x1b[38;2;2;2;2mcoloured\x1b[0m", "coloured"),
        ("❯\xa0\x1b[38;5;2mgreen\x1b[0m", "green"),
        ("❯\xa0\n  second line", "secondline"),
        (f"❯\xa0\n  {CURSOR}", None),
        (f"!\xa0{CURSOR}", None),
        (" Do you want to proceed?\n ❯ 1. Yes", None),
    ],
)
def test_what_the_box_holds(box, held):
    assert typed_text(f"❯ an earlier prompt\n{RULE}\n{box}\n{RULE}\n  ? for shortcuts") == held


@pytest.mark.parametrize("screen", ["", "$ ", f"{RULE}\n❯ 1. Yes", f"{RULE}\n❯\n{RULE}\n-- NORMAL --"])
def test_no_box_is_seen(screen):
    assert typed_text(screen) is None
