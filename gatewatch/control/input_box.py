"""Reads what a client's input box holds, from a capture of its pane with the colours kept."""

import re

_PIECE = re.compile(r"\x1b\[([0-9;:]*)m|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|([^\x1b])")
_COLOUR = re.compile(r"(?<![0-9])[345]8;(?:5;\d+|2;\d+;\d+;\d+)")
_MARKS = ("❯", "›", ">")


def typed_text(capture: str) -> str | None:
    """Without white space, since the box wraps it. None if no box is seen, as under a dialog or in shell mode.

    The box is what stands between the last two rules. Its placeholder is faint, and the cursor may lie on that.
    """
    lines = _lines(capture)
    rules = [at for at, line in enumerate(lines) if re.fullmatch("─{3,}(?: .* ─+)?", line.strip())]
    if len(rules) < 2 or not (box := lines[rules[-2] + 1 : rules[-1]]) or not box[0].startswith(_MARKS):
        return None
    if any("-- NORMAL --" in line for line in lines[rules[-1] :]):
        return None
    text = "".join("".join(box)[1:].split())
    return text if text or len(box) == 1 else None


def _lines(capture: str) -> list[str]:
    """With faint text left out, but for rules."""
    cells, faint, inverse = list[tuple[str, bool, bool]](), False, False
    for piece in _PIECE.finditer(capture):
        if piece[2]:
            cells.append((piece[2], faint, inverse))
        for code in _COLOUR.sub("39", piece[1]).split(";") if piece[1] is not None else ():
            faint = code == "2" or (faint and code not in ("", "0", "22"))
            inverse = code == "7" or (inverse and code not in ("", "0", "27"))
    text = ""
    for (character, faint, inverse), (following, next_faint, _) in zip(cells, [*cells[1:], ("", 0, 0)], strict=False):
        on_placeholder = inverse and next_faint and following != "\n" and text[-2:-1] in _MARKS
        text += character if character in "\n─" or not (faint or on_placeholder) else " "
    return text.split("\n")
