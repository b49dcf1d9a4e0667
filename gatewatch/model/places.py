"""How folders of one repository are named and compared."""

import re


def repository_name(folder: str) -> str:
    return folder.rstrip("/").rpartition("/")[2].removesuffix(".git")


def as_in_main_checkout(text: str, checkout: str, repository: str) -> str:
    """With each path in a worktree made that of the same file in the main checkout."""
    if checkout == repository or checkout not in text:
        return text
    return re.sub(rf"(?<![\w./-]){re.escape(checkout)}(?![\w.-])", lambda _: repository, text)
