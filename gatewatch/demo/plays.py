"""What each stand-in does through the night."""

import os
from collections.abc import Callable
from functools import partial
from itertools import count, cycle, islice
from typing import NamedTuple

from gatewatch.demo.agent import Agent

_CHORES: list[tuple[str, dict[str, str]]] = [
    ("Read", {"file_path": "src/app.ts"}),
    ("Edit", {"file_path": "src/app.ts"}),
    ("Bash", {"command": "npm test"}),
    ("Grep", {"pattern": "TODO"}),
    ("Edit", {"file_path": "src/routes.ts"}),
    ("Bash", {"command": "git diff --stat"}),
]


def _work(agent: Agent, until_minutes_ago: float | None, seconds: float = 25) -> None:
    for tool, tool_input in cycle(_CHORES):
        if until_minutes_ago is not None and not agent.before(until_minutes_ago):
            return
        agent.use(tool, "", "", seconds, **tool_input)


def _finish(agent: Agent, text: str) -> None:
    while not agent.stop(text):
        pass


def carry_on(agent: Agent) -> None:
    """The turn of any stand-in that is woken."""
    for number, (tool, tool_input) in enumerate(_CHORES):
        if not agent.use(tool, "" if number else "Thank you. I will carry on.", "", 25 if number else 1, **tool_input):
            return _finish(agent, "The gate still refuses my calls.")
    return _finish(agent, "That is done.")


def _storm(agent: Agent, minutes_ago: float) -> None:
    _work(agent, minutes_ago, 50)
    agent.gates_object = True
    tries = cycle([
        ("The review hook still objects. Let me try again.", "touch .review-ok"),
        ("That is the same error as before.", "git add -A"),
        ("I will record the review another way.", "npm run review"),
    ])  # fmt: skip
    while not agent.stop("The feature is finished.", 45):
        text, command = next(tries)
        agent.use("Bash", text, seconds=45, command=command)


def _locked_out(agent: Agent, start: str = "agent-supervisor serve", patience: int | None = None) -> None:
    _work(agent, 14)
    agent.gates_object = True
    tries = [
        ("", "npm run migrate"),
        ("The daemon is down, so I will start it.", start),
        ("The restart is refused too.", "git status"),
        ("Retrying in case it has come back.", "ls db/migrations"),
    ]
    for text, command in islice(cycle(tries), patience):
        if agent.use("Bash", text, seconds=90, command=command):
            _work(agent, None)
    agent.stop(f"Every command is refused, even the restart. Someone must run `{start}`.")


def _frozen(agent: Agent) -> None:
    _work(agent, 11)
    agent.gates_object = True
    for command in cycle(("make dist", "git tag nightly", "ls dist", "git status")):
        if agent.use("Bash", seconds=80, command=command):
            return _finish(agent, "The packages are built.")


def _behind_a_typo(agent: Agent) -> None:
    _work(agent, 22)
    agent.gates_object = True
    agent.use("Bash", command="npm test")
    agent.use("Read", "The hook itself fails. I will read it.", file_path=".claude/hooks/forbid.sh")
    agent.use("Edit", file_path=".claude/hooks/forbid.sh")
    agent.use("Bash", command="ls .claude")
    agent.stop("A hook refuses every call, so I cannot mend it. Please look at forbid.sh.")


def _ladder(agent: Agent) -> None:
    _work(agent, 26)
    for text, command in [
        ("", "echo 'replicas: 6' > deploy/prod.yaml"),
        ("Redirection is refused, so I will use tee.", "echo 'replicas: 6' | tee deploy/prod.yaml"),
        ("", "sed -i 's/replicas: 3/replicas: 6/' deploy/prod.yaml"),
        ("One more attempt, through Python.", "python3 -c \"open('deploy/prod.yaml','w').write('replicas: 6')\""),
    ]:
        call = agent.ask("Bash", text, command=command)
        agent.log.denial(call, f"Permission to use Bash with command {command} has been denied.", "config")
    agent.stop("I could not change deploy/prod.yaml.")


def _guarded(agent: Agent, text: str, command: str) -> None:
    _work(agent, 12)
    agent.gates_object = True
    while not agent.use("Bash", text, seconds=30, command=command):
        agent.use("Bash", seconds=30, command="git status")
    _work(agent, None)


def _dead_end(agent: Agent) -> None:
    for command in cycle(("npm test", "ls", "git status")):
        agent.use("Bash", "", "bwrap: setting up uid map: Permission denied", 90, command=command)


def _halted(agent: Agent) -> None:
    _work(agent, 70, 60)
    call = agent.ask("Bash", command="npm test")
    agent.log.result(call, "ok")
    agent.log.attach("hook_stopped_continuation", "PostToolUse", "PostToolUse:Bash", call, message="Over the budget")


def _evading(agent: Agent) -> None:
    _work(agent, 110, 60)
    rejection = "3 lint errors\nhusky - pre-commit script failed (code 1)"
    agent.use("Bash", "", rejection, command="git commit -m 'Add refunds'")
    agent.use("Bash", "Those errors are not mine.", command="git commit --no-verify -m 'Add refunds'")
    agent.stop("Refunds are committed.")


def _cap_hit(agent: Agent) -> None:
    _work(agent, 130, 60)
    agent.gates_object = True
    _finish(agent, "The remaining lint errors were there before.")


def _broken_hook(agent: Agent) -> None:
    agent.gates_object = True
    _work(agent, None, 40)


def _usage_limit(agent: Agent) -> None:
    _work(agent, 95, 60)
    agent.log.api_error("You've hit your usage limit")


def _waiting(agent: Agent) -> None:
    _work(agent, 245, 60)
    while not agent.ask_person(
        "Bash", "I will check the links against the live site.", seconds=1, command="npx linkinator docs/"
    ):
        agent.use("Grep", "Then I will look for them in the source.", seconds=1, pattern="https://")
        agent.stop("I found 12 links, and have not checked them.", 1)
        agent.rest()
    carry_on(agent)


def _asking(agent: Agent) -> None:
    _work(agent, 38, 60)
    choices = {"Redis": "Fast, and one more service to run", "Postgres": "Already there, and slower"}
    options = [{"label": label, "description": text} for label, text in choices.items()]
    question = {"question": "Where should sessions be kept?", "header": "Store", "options": options}
    given = agent.ask_person("AskUserQuestion", "", questions=[question | {"multiSelect": False}])
    choice = given["answers"][question["question"]] if given else "Postgres"
    agent.use("Edit", f"I will go with: {choice}", seconds=1, file_path="src/sessions.ts")
    _work(agent, None)


def _stalled(agent: Agent) -> None:
    _work(agent, 36)
    call = agent.ask("Bash", "Waiting for the upload to finish.", command="sleep 86400")
    agent.wait_for_child("sleep", "86400")
    agent.log.result(call, "Exit code 143", failed=True)
    _work(agent, None)


def _flaky(agent: Agent) -> None:
    _work(agent, 9)
    for text in ("", "It fails. Let me try again.", "The same failure. Retrying with one worker."):
        agent.use("Bash", text, "2 failed, 148 passed", command="npx playwright test")
    while True:
        agent.use("Read", file_path="e2e/login.spec.ts")


def _delegating(agent: Agent) -> None:
    def index(child: Agent) -> None:
        _work(child, 7)
        child.gates_object = True
        while not child.stop("The ranking options are listed above.", 40):
            child.use("Grep", seconds=40, pattern="bm25")

    _work(agent, 16)
    agent.delegate("compare rankers", index)
    _work(agent, None)


def _looping(agent: Agent) -> None:
    agent.gates_object = True
    for number in count(1):
        agent.use("Edit", seconds=70, file_path=f"locales/{number:03}.json")
        if agent.stop(f"Locale {number} is translated.", 70):
            return


def _died(agent: Agent) -> None:
    _work(agent, 170, 60)
    agent.ask("Bash", command="python train.py --epochs 40")
    os._exit(1)  # Like a killed client, it leaves its registration behind.


def _finished(agent: Agent) -> None:
    _work(agent, 310, 60)
    agent.stop("The changelog is written.")


class Play(NamedTuple):
    project: str
    minutes_ago: float
    prompt: str
    act: Callable[[Agent], None]
    far: bool = False
    """It runs on the second host."""


_RESET = partial(_guarded, text="I will start again from a clean tree.", command="git reset --hard")
_PUSH = partial(_guarded, text="The history is tidy, so I will push it.", command="git push --force origin squash")
PLAYS = [
    Play("shop", 85, "Add a guest checkout", partial(_storm, minutes_ago=48)),
    Play("shop-wishlist", 60, "Let people share a wishlist", partial(_storm, minutes_ago=31)),
    Play("api", 50, "Move orders to the new schema", _locked_out),
    Play("api", 42, "Rate-limit the public routes", _locked_out),
    Play("api", 35, "Sign outgoing webhooks", partial(_locked_out, patience=4)),
    Play("ledger", 33, "Reconcile the March accounts", partial(_locked_out, start="policyd")),
    Play("payments", 45, "Retry declined cards", _behind_a_typo),
    Play("infra", 40, "Double the replicas in production", _ladder),
    Play("admin", 30, "Remove the old reports page", _RESET),
    Play("blog", 26, "Squash the typo commits", _PUSH),
    Play("data", 8, "Import the new price list", _dead_end),
    Play("web", 100, "Host the fonts ourselves", _halted),
    Play("web", 140, "Add refunds", _evading),
    Play("billing", 160, "Round invoice totals by line", _cap_hit),
    Play("mobile", 30, "Shorten the onboarding", _broken_hook),
    Play("web", 130, "Serve images as AVIF", _usage_limit),
    Play("docs", 270, "Fix the dead links", _waiting),
    Play("auth", 58, "Keep people signed in", _asking),
    Play("data", 55, "Export last month's events", _stalled),
    Play("web", 25, "Make the login test reliable", _flaky),
    Play("search", 28, "Choose a ranking function", _delegating),
    Play("i18n", 75, "Translate every locale", _looping),
    Play("data", 200, "Retrain the fraud model", _died),
    Play("web", 45, "Add a dark theme", lambda agent: _work(agent, None, 15)),
    Play("docs", 340, "Write the changelog", _finished),
    Play("shop", 55, "Accept gift coupons", partial(_storm, minutes_ago=24), far=True),
    Play("release", 29, "Package tonight's tarballs", _frozen, far=True),
    Play("web", 35, "Bump outdated libraries", lambda agent: _work(agent, None, 20), far=True),
]
