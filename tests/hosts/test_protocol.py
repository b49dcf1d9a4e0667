"""The types that cross a link, and the calls made of them."""

import json
import random

import pytest

from gatewatch.control.requests import Bypass, Request
from gatewatch.hosts.queries import Query, Refusals
from gatewatch.hosts.wire.codec import any_kind_of, convert_whole, decode, encode, without_defaults
from gatewatch.hosts.wire.messages import PROTOCOL
from gatewatch.model.history import Filter
from tests.support.made_up import Maker
from tests.support.wire import called
from tests.support.wire_types import RECORD, breaks, wire_types


def test_the_types_change_only_compatibly_within_a_protocol():
    record, cure = json.loads(RECORD.read_text()), "run `python -m tests.support.wire_types`"
    assert record["protocol"] == PROTOCOL, cure
    assert list(breaks(record["types"], wire_types())) == [], f"raise PROTOCOL if {PROTOCOL} is released, and {cure}"


@pytest.mark.parametrize(
    ("fields", "compatible"),
    [
        ({"a": "int = 0", "b": "str = required", "new": "int = 0"}, True),
        ({"a": "int = 0", "b": "str = required", "new": "int = required"}, False),
        ({"a": "int = 1", "b": "str = required"}, False),
        ({"a": "int = 0", "b": "none | str = required"}, False),
        ({"a": "int = 0"}, False),
    ],
)
def test_which_changes_are_compatible(fields, compatible):
    old = {"Old": {"a": "int = 0", "b": "str = required"}}
    assert (not list(breaks(old, {"Old": fields, "New": {"c": "int = required"}}))) == compatible


@pytest.mark.parametrize("base", [Request, Query])
def test_every_call_arrives_as_it_was_made(base):
    for seed in range(20):
        for body in Maker(random.Random(seed)).one_of_each(base):
            assert called(body, any_kind_of(base)) == body


def test_a_field_that_the_host_lacks_is_sent_only_where_it_matters_and_is_then_refused():
    assert without_defaults(Bypass([("s", "g")])) == {"type": "Bypass", "targets": [["s", "g"]]}
    narrower = without_defaults(Refusals(Filter(words="x"), 9))
    narrower["wanted"]["only_today"] = True
    with pytest.raises(ValueError, match="Filter has no field 'only_today'"):
        convert_whole(narrower, Refusals)


def test_what_json_cannot_hold_still_crosses():
    assert decode(encode({"caf\udce9": "\ud800"}), dict[str, str]) == {"caf\ufffd": "\ufffd"}
    assert decode(encode([float("inf")]), list[float | None]) == [None]
