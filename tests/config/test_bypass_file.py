"""`bypass_file` and its older name `token` are one setting."""

import pytest
from msgspec.structs import replace

from gatewatch.config.changes import describe, gained, without
from gatewatch.config.load import parse_config
from gatewatch.errors import ConfigError
from gatewatch.model.grants import Grant
from gatewatch.model.setup import HookDef

GATE = '[[gate]]\nmatch = "review.sh"\n'
NEW = GATE + 'bypass_file = ".skip"\n'
HOOK = HookDef(event="Stop", command="./review.sh", resolved="./review.sh", source="/p/settings.json", scope="project")


def test_both_names_give_the_same_config():
    assert parse_config(NEW) == parse_config(GATE + 'token = ".skip"\n')
    assert parse_config(NEW).token_of(HOOK, "/p") == "/p/.skip"


def test_giving_both_is_an_error():
    with pytest.raises(ConfigError, match="older name of `bypass_file`; give only one"):
        parse_config(NEW + 'token = ".other"\n')


def test_a_file_that_is_taken_away_does_not_come_back_under_the_other_name():
    old, new = parse_config(GATE), parse_config(NEW)
    assert "adds the bypass file" in describe(old, new)[0]
    assert without(new, gained(old, new), old).token_of(HOOK, "/p") == ""
    assert replace(replace(new.gate[0], token=""), label="again").token == ""


def test_its_grant_is_not_shown_as_a_token():
    assert Grant("1", "token", None, "Stop review.sh", 0, 1).noun == "bypass file"


def test_a_mistyped_key_is_offered_the_names_that_the_file_takes():
    with pytest.raises(ConfigError, match="did you mean `for`"):
        parse_config('[[policy]]\nfinding = "stop-storm"\naction = "end-turn"\nfor_ = 1\n')
