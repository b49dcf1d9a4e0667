"""A seeded refusal history, shaped like that of public transcripts.

There, most sessions have a few refusals, most episodes have one, calls are over 1 kB long on average, a few wordings
are common and many are given once, and every session has a task and a repository. Most of their refusals are people's
own rejections, which no ranking counts; here few are.
"""

import random
import shutil
from contextlib import closing
from pathlib import Path

from gatewatch.detect.tally import gate_key
from gatewatch.model.refusal import END_OF_TURN, Episode, HistoryRows, Refusal
from gatewatch.store import database, history, identities
from gatewatch.store.identities import GateNames, Identity

NOW = 1_790_000_000.0
_SPAN = 180 * 86400
_PER_SESSION = 10
_MESSAGES = [
    ("approval", "Output redirection to '{path}' was blocked. For security, only files in '{project}' may be written."),
    ("approval", "This command was blocked and requires approval"),
    ("rule", "Permission to use Bash with command {call} has been denied."),
    ("hook", "Writing {path} is blocked, because the folder is generated. Edit the template in templates/ instead."),
    ("hook", "agent-supervisor is unreachable after {number} ms; the call is blocked"),
    ("hook", "Rule R{number} blocked the call: {rule}"),
]
_CALLS = ["echo 'build {number}' > {path}", "cat notes.md | tee {path}", "touch {path}", "sed -i s/a/b{number}/ {path}"]
_WORDS = (
    "add fix the a failing test for login page cart order review update docs remove old cache build script parser "  # noqa: SIM905
    "and in of user report export search index release check style types handler query migrate schema".split()
)


def build(path: Path, size: int) -> Path:
    """Saved as the engine saves it: a few sessions at a time, newest first. A finished one is used again."""
    done, chance, saved, number = path.with_name("complete"), random.Random(5), 0, 0
    if done.exists():
        return path
    shutil.rmtree(path.parent, ignore_errors=True)
    with closing(database.connect(path)) as db:
        while saved < size:
            with database.transaction(db):
                batch_end = min(saved + 1000, size)
                while saved < batch_end:
                    count = min(size - saved, 1 + int(chance.lognormvariate(0, 1.3) * (_PER_SESSION - 0.5) / 2.33))
                    saved, number = saved + count, number + 1
                    rows, identity = _session(chance, number, count, NOW - _SPAN * saved / size)
                    history.save(db, rows)
                    identities.save(db, f"session-{number}", identity)
    done.touch()
    return path


def _session(chance: random.Random, number: int, count: int, start: float) -> tuple[HistoryRows, Identity]:
    rows, session, repository = HistoryRows(), f"session-{number}", f"/home/dev/app{int(chance.expovariate(0.05))}"
    project = f"{repository}/.claude/worktrees/w{number}" if chance.random() < 0.1 else repository
    identity = Identity(_phrase(chance, 14), project, project, repository, chance.choice(["main", f"topic-{number}"]))
    for place in range(count):
        when, refusal_id = start + place * 20, f"toolu_{chance.getrandbits(96):024x}"
        if not place or chance.random() < 0.75:
            name = "zeppelin" if (number % 80, place) == (0, 0) else f"file{chance.randrange(10**5)}"
            target = END_OF_TURN if chance.random() < 0.15 else f"{project}/src/{name}.py"
            episode = Episode(refusal_id, session, start, target, when, when, settled=True)
            episode.outcome = chance.choices(["gave-up", "passed", "got-through"], [60, 37, 3])[0]
            rows.episodes.append(episode)
        episode.attempts = episode.messages = episode.attempts + 1
        refusal = Refusal(refusal_id, when, session, "claude-code", project, "hook", "", born=start)
        _word(chance, refusal, episode.target)
        refusal.episode, refusal.attempt, refusal.reaction = (
            episode.id,
            episode.attempts,
            f"said: {_phrase(chance, 40)}",
        )
        refusal.tokens, refusal.seconds = chance.randrange(200_000), round(chance.expovariate(0.1), 3)
        if refusal.event and refusal.hook:
            refusal.attribution, refusal.gate = "named", gate_key(refusal.event, refusal.hook, "")
            identity.gates[refusal.gate] = GateNames(*[refusal.hook.rpartition("/")[2]] * 2)
        rows.refusals.append(refusal)
    return rows, identity


def _word(chance: random.Random, refusal: Refusal, target: str) -> None:
    if target == END_OF_TURN:
        refusal.event, refusal.hook = "Stop", f"$CLAUDE_PROJECT_DIR/.claude/hooks/review{chance.randrange(3)}.sh"
        refusal.message = f"The stop is blocked: {_phrase(chance, 30) if chance.random() < 0.3 else 'run the tests'}"
        return
    rule = _phrase(random.Random(int(chance.paretovariate(0.7))), 12)
    values = {"path": target, "project": refusal.project, "number": chance.randrange(1000), "rule": rule}
    refusal.tool, refusal.input = "Bash", chance.choice(_CALLS).format(**values)
    if chance.random() < 0.2:
        refusal.input += f" <<END\n{_phrase(chance, 900)}\nEND"
    kind, message = chance.choice(_MESSAGES)
    refusal.message = message.format(call=refusal.input, **values)
    if chance.random() < 0.05:
        refusal.kind, refusal.message = "user", f"The user rejected this, and said: {_phrase(chance, 12)}"
    elif kind == "hook":
        refusal.event, refusal.hook = "PreToolUse", f"guard{chance.randrange(8)}.sh"
    else:
        refusal.kind = "rule" if kind == "rule" else "approval"


def _phrase(chance: random.Random, words: int) -> str:
    return " ".join(chance.choices(_WORDS, k=words))
