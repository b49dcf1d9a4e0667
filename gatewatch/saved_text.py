"""Decodes files as editors save them."""

import codecs


def decode_saved(data: bytes, errors: str = "strict") -> str:
    """UTF-8, or UTF-16 with its mark. Line ends become `\\n`. A UnicodeError names the line and the fix."""
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig", errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UnicodeError(f"line {line} is not UTF-8; save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
