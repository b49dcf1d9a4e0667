"""How often `lint` agrees with the labels in lint_labels.tsv. docs/history.md has the figures.

The labels point into public repositories, whose files are read with `git show` and never run.

A script listed the strings that lie near a block in hooks' source, and drew at most 25 at random from each repository.
Fragments of code, log lines, other languages and near copies were dropped, and a message that a hook assembles may
appear only in part. Repositories were split by a hash of their owner's name, and all messages from transcripts are in
the fitted part. Patterns that are changed to suit the held-out part need new messages to be scored on.

The messages are model-labelled, by these rules:

- A scope states the rule's reach: a class of calls or paths that is refused, the only ones that are allowed, or until
  when. The call at hand, a bare label such as "force push", or advice alone is none.
- A reason is a fact beyond the ban that explains it: the harm, what the rule protects, or the state that is wrong.
  Restating the ban, citing a policy, or a bare adjective such as "dangerous" is none.
- An alternative names something to do next: another command, a fix, a step to take first, or whom to ask. A
  prohibition, or a bare pointer to a document, is none.
"""

import csv
import json
import re
import subprocess
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import click

from gatewatch.cli.output import print_table
from gatewatch.history.lint import grade
from gatewatch.text import one_line

LABELS = Path(__file__).with_name("lint_labels.tsv")
PARTS = ("scope", "reason", "alternative")
_ESCAPED = {"n": "\n", "t": "\t", "\n": ""} | {sign: sign for sign in "\"'`$\\"}


@cache
def _file(clone: str, commit: str, path: str) -> str:
    shown = subprocess.run(["git", "-C", clone, "show", f"{commit}:{path}"], capture_output=True, check=False)
    return shown.stdout.decode(errors="replace")


def message_at(label: dict[str, str], clones: str) -> str | None:
    """None if the clone is missing, or holds another text at that place."""
    owner, name = label["repository"].split("/")
    source = _file(clones.format(owner=owner, name=name), label["commit"], label["path"])
    spans = (map(int, span.split("-")) for span in label["spans"].split(","))
    text = ("\n" if label["joint"] == "newline" else "").join(source[start:end] for start, end in spans)
    if label["path"].endswith(".jsonl"):
        text = json.loads(f'"{text}"')
    else:
        text = re.sub(r"\\(.)", lambda escape: _ESCAPED.get(escape[1], escape[0]), text, flags=re.S).strip()
    return text if f"{zlib.crc32(text.encode()):08x}" == label["crc32"] else None


def figures(pairs: Sequence[tuple[bool, bool]]) -> Iterator[str]:
    """Agreement, precision and recall, from each message's label and verdict."""
    count = Counter(pairs)
    both = count[True, True]
    for hits, misses in (
        (both + count[False, False], count[True, False] + count[False, True]),
        (both, count[False, True]),
        (both, count[True, False]),
    ):
        yield f"{hits / (hits + misses):.0%} ({hits}/{hits + misses})" if hits + misses else "-"


@click.command()
@click.argument("clones")
@click.option("--labels", type=click.Path(exists=True, path_type=Path), default=LABELS)
@click.option("--misses", metavar="SPLIT", help="List the disagreements of this split.")
def main(clones: str, labels: Path, misses: str | None) -> None:
    """CLONES says where each repository is cloned, such as 'clones/{owner}/{name}'."""
    pairs: dict[tuple[str, str], list[tuple[bool, bool]]] = {}
    unread: Counter[str] = Counter()
    for label in csv.DictReader(labels.read_text().splitlines(), delimiter="\t"):
        if (message := message_at(label, clones)) is None:
            unread[label["repository"]] += 1
            continue
        mark = grade(message)
        for part in PARTS:
            labelled, found = label[part] == "1", getattr(mark, part)
            pairs.setdefault((label["split"], part), []).append((labelled, found))
            if labelled != found and label["split"] == misses:
                click.echo(f"{'missed' if labelled else 'false'} {part}: {one_line(message, 600)}")
    rows = ((*key, *figures(found)) for key, found in pairs.items())
    print_table(("SPLIT", "PART", "AGREEMENT", "PRECISION", "RECALL"), rows)
    if unread:
        lacking = ", ".join(f"{repository} ({count})" for repository, count in unread.items())
        raise click.ClickException(f"these messages could not be read, and are left out: {lacking}")


if __name__ == "__main__":
    main()
