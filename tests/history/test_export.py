import csv
import io
from datetime import UTC, datetime

import pytest

from gatewatch.errors import UsageError
from gatewatch.history.dates import parse_moment
from gatewatch.history.export import write_csv

NOW = datetime(2026, 12, 25, 6, tzinfo=UTC).timestamp()


def round_trip(value):
    output = io.StringIO()
    write_csv(output, ["cell"], [{"cell": value}])
    return next(csv.DictReader(io.StringIO(output.getvalue())))["cell"]


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1", "\n=1", "＝1", "\0 \0=1"])
def test_no_cell_is_a_formula(cell):
    assert round_trip(cell).startswith("'")


def test_other_cells_are_kept():
    assert round_trip('a, "b"\nc = d') == 'a, "b"\nc = d'
    assert round_trip(-3) == "-3"
    assert "\x1b" not in round_trip("\x1b]52;c;eA==\x07")


@pytest.mark.parametrize(
    ("text", "hours_ago"),
    [("2h", 2), (" 1D ago", 24), ("today", 6), ("yesterday", 30), ("2026-12-25", 6),
     ("2026-12-25 03:00", 3), ("2026-12-25T03:00+02:00", 5), ("2026-12-25T01:00:00Z", 5)],
)  # fmt: skip
def test_moments(text, hours_ago):
    assert parse_moment(text, NOW, "--since") == NOW - hours_ago * 3600


@pytest.mark.parametrize("text", ["soon", "12", "01/02/2026", "2026-13-01", "-1h", "0000-00-00"])
def test_a_bad_moment_names_the_accepted_forms(text):
    with pytest.raises(UsageError, match=r"--since .*12h.*2026-12-25"):
        parse_moment(text, NOW, "--since")
