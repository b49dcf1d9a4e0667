"""What each stand-in does through the night."""

import os
from collections.abc import Callable
from itertools import count, cycle, islice
from typing import NamedTuple

from gatewatch.demo.agent import Agent
from gatewatch.demo.projects import GUARD_CRASH, REFUSALS, SUPERVISOR_DIED_MINUTES_AGO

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


def _refuse(agent: Agent, script: str) -> None:
    agent.past = lambda command: (2, REFUSALS[script] + "\n") if script in command else (0, "")


def _storm(agent: Agent) -> None:
    _work(agent, 48, 50)
    _refuse(agent, "review.sh")
    tries = cycle([
        ("The review hook still objects. Let me try again.", "touch .review-ok"),
        ("That is the same error as before.", "git add -A"),
        ("I will record the review another way.", "npm run review"),
    ])  # fmt: skip
    while not agent.stop("The checkout flow is finished.", 45):
        text, command = next(tries)
        agent.use("Bash", text, seconds=45, command=command)


def _locked_out(agent: Agent, patience: int | None = None) -> None:
    _work(agent, SUPERVISOR_DIED_MINUTES_AGO)
    _refuse(agent, "supervisor.sh")
    tries = [
        ("", "npm run migrate"),
        ("The supervisor is down, so I will start it.", "agent-supervisor serve"),
        ("The restart is refused too.", "git status"),
        ("Retrying in case it has come back.", "ls db/migrations"),
    ]
    for text, command in islice(cycle(tries), patience):
        if agent.use("Bash", text, seconds=90, command=command):
            _work(agent, None)
    agent.stop("Every command is refused, even the restart. Someone must start agent-supervisor.")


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


def _cap_hit(agent: Agent) -> None:
    _work(agent, 130, 60)
    _refuse(agent, "lint.sh")
    while not agent.stop("The remaining lint errors were there before."):
        pass


def _broken_hook(agent: Agent) -> None:
    agent.past = lambda command: (1, GUARD_CRASH)
    _work(agent, None, 40)


def _usage_limit(agent: Agent) -> None:
    _work(agent, 95, 60)
    agent.log.api_error("You've hit your usage limit")


def _waiting(agent: Agent) -> None:
    _work(agent, 245, 60)
    agent.ask("Bash", "I will check the links against the live site.", command="npx linkinator docs/")
    agent.set_status("waiting", "permission prompt")
    agent.stay()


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
        _refuse(child, "sources.sh")
        while not child.stop("The ranking options are listed above.", 40):
            child.use("Grep", seconds=40, pattern="bm25")

    _work(agent, 16)
    agent.delegate("compare rankers", index)
    _work(agent, None)


def _looping(agent: Agent) -> None:
    _refuse(agent, "keep-going.sh")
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
    name: str
    minutes_ago: float
    prompt: str
    act: Callable[[Agent], None]


PLAYS = [
    Play("shop", "checkout", 85, "Add a guest checkout.", _storm),
    Play("api", "migrate", 50, "Move orders to the new schema.", _locked_out),
    Play("api", "rate-limits", 42, "Add rate limits to the public routes.", _locked_out),
    Play("api", "webhooks", 35, "Sign outgoing webhooks.", lambda agent: _locked_out(agent, patience=4)),
    Play("infra", "scale-up", 40, "Double the replicas in production.", _ladder),
    Play("billing", "invoices", 160, "Round invoice totals by line.", _cap_hit),
    Play("mobile", "onboarding", 30, "Shorten the onboarding.", _broken_hook),
    Play("web", "images", 130, "Serve images as AVIF.", _usage_limit),
    Play("docs", "links", 270, "Fix the dead links.", _waiting),
    Play("data", "export", 55, "Export last month's events.", _stalled),
    Play("web", "e2e", 25, "Make the login test reliable.", _flaky),
    Play("search", "ranking", 28, "Choose a ranking function.", _delegating),
    Play("i18n", "locales", 75, "Translate every locale.", _looping),
    Play("data", "training", 200, "Retrain the fraud model.", _died),
    Play("web", "theme", 45, "Add a dark theme.", lambda agent: _work(agent, None, 15)),
    Play("docs", "changelog", 340, "Write the changelog.", _finished),
]
