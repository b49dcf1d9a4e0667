"""The manual's tables are current, and its links and examples work."""

import re
import shlex

import click
import pytest
from markdown_it import MarkdownIt

from gatewatch.cli.commands import COMMANDS
from gatewatch.cli.main import cli
from gatewatch.config.load import parse_config
from gatewatch.hosts.wire.messages import PROTOCOL
from scripts.tables import placed, refreshed, tables
from tests.support.scratch import REPOSITORY

FILES = [*sorted(REPOSITORY.glob("*.md")), *sorted(REPOSITORY.glob("docs/*.md"))]
PAGES = {file: file.read_text(encoding="utf-8") for file in FILES}
SOURCES = ("gatewatch", "collectors", "tui", "themes", "benchmarks", "scripts", ".github")


@pytest.fixture(scope="module")
def current():
    return tables()


@pytest.fixture(scope="module")
def parsed():
    return {file: MarkdownIt().enable("table").parse(text) for file, text in PAGES.items()}


def inline(parsed, kind):
    return [
        (file, each)
        for file, page in parsed.items()
        for part in page
        for each in part.children or ()
        if each.type == kind
    ]


def fenced(parsed, *languages):
    return [
        each.content for page in parsed.values() for each in page if each.type == "fence" and each.info in languages
    ]


def anchors(page):
    """As GitHub makes them."""
    titles = (page[at + 1].content for at, each in enumerate(page) if each.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_tables_are_current(current):
    stale = [file.name for file, text in PAGES.items() if refreshed(text, current) != text]
    assert not stale, "run `python -m scripts.tables`"


def test_each_table_is_placed_once(current):
    assert sorted(name for text in PAGES.values() for name in placed(text)) == sorted(current)


def test_a_changed_description_makes_its_page_stale(monkeypatch):
    monkeypatch.setattr(COMMANDS["status"], "help", "Something else.")
    page = PAGES[REPOSITORY / "docs/commands.md"]
    assert "| Something else. |" in refreshed(page, tables()) != page


def test_every_command_key_and_setting_is_described(current):
    assert [(name, row) for name, table in current.items() for row in table if not all((row[0], row[-1]))] == []
    assert all(row[1] for name, table in current.items() if name.startswith("keys:") for row in table)


def test_every_flag_has_help():
    commands = [cli, *COMMANDS.values(), *COMMANDS["supervisor"].commands.values()]
    flags = [(command.name, each) for command in commands for each in command.params if isinstance(each, click.Option)]
    assert [(name, flag.opts) for name, flag in flags if not flag.help and not flag.hidden] == []


def test_links_and_anchors_resolve(parsed):
    links = [(file, each.attrs["href"]) for file, each in inline(parsed, "link_open")]
    links += [(file, each.attrs["src"]) for file, each in inline(parsed, "image")]
    broken = []
    for file, link in (each for each in links if "://" not in each[1]):
        path, _, anchor = link.partition("#")
        target = (file.parent / path).resolve() if path else file
        if not target.exists() or (anchor and anchor not in anchors(parsed[target])):
            broken.append((file.name, link))
    assert links and not broken


def test_the_readme_leads_to_every_page():
    readme = PAGES[REPOSITORY / "README.md"]
    assert [file.name for file in REPOSITORY.glob("docs/*.md") if f"(docs/{file.name})" not in readme] == []


def test_pages_that_the_source_names_exist():
    files = [REPOSITORY / "Makefile", REPOSITORY / "pyproject.toml", REPOSITORY / ".ci/run"]
    for folder in SOURCES:
        files += [each for each in (REPOSITORY / folder).rglob("*") if each.suffix in (".py", ".sh", ".toml", ".yml")]
    named = {page for file in files for page in re.findall(r"\bdocs/[\w-]+\.md", file.read_text(encoding="utf-8"))}
    assert named and [page for page in named if not (REPOSITORY / page).exists()] == []


def test_the_stored_formats_have_the_versions_that_are_given():
    database = max(int(script.name[:3]) for script in REPOSITORY.glob("gatewatch/store/schema/*.sql"))
    page = PAGES[REPOSITORY / "docs/architecture.md"]
    assert f"| The database | {database} |" in page and f"| The protocol between hosts | {PROTOCOL} |" in page


def test_the_config_examples_load(parsed):
    examples = fenced(parsed, "toml")
    assert examples
    for example in examples:
        parse_config(example, example)


def test_the_examples_use_commands_and_flags_that_exist(parsed):
    lines = [line for text in fenced(parsed, "sh", "console") for line in text.splitlines()]
    lines += [each.content for _, each in inline(parsed, "code_inline")]
    examples = [found[1] for line in lines if (found := re.match(r"(?:\$ )?gatewatch ([a-z].*)", line))]
    assert len(examples) > 30
    for example in set(examples) - {"shim check"}:  # That is a hook's name.
        command, words = cli, shlex.split(example, comments=True)
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        assert command, example
        flags = {flag for each in command.params for flag in each.opts}
        assert {word for word in words if word.startswith("--")} <= flags, example
