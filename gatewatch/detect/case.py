"""A plain search of lowered text is many times quicker than a pattern that ignores case."""


def in_lower_case(text: str) -> str:
    """It holds an ASCII word just where `re.IGNORECASE` finds that, which takes these three letters for ASCII."""
    return text.lower() if text.isascii() else text.replace("İ", "i").lower().replace("ı", "i").replace("ſ", "s")
