"""Each API error has advice of its own. The codes and the first words of each text are the clients'."""

import pytest

from gatewatch.detect.api_errors import api_error
from gatewatch.detect.turn_state import TurnState
from gatewatch.times import local_time


@pytest.mark.parametrize(
    ("code", "text", "advice"),
    [
        ("invalid_request", "Prompt is too long · the request is ~250000 tokens (limit 200000)", "Compact or clear"),
        ("context_window_exceeded", "The thread is full.", "Compact or clear"),
        ("autocompact_thrashing", "The context refilled.", "Clear the conversation"),
        ("billing_error", "Credit balance is too low", "Add credit"),
        ("authentication_failed", "Invalid API key · Fix external API key", "Log in again"),
        ("request_forbidden", "API Error: 403 Not for this key", "Check what the account"),
        ("model_not_found", "There's an issue with the selected model", "Choose another model"),
        ("request_too_large", "Request too large (max 32MB).", "Rewind to before it was added"),
        ("tool_history_mismatch", "API Error: 400 due to tool use concurrency issues.", "Rewind the conversation"),
        ("rate_limit", "API Error: Request rejected (429) · Rate limited", "run fewer agents"),
        ("rate_limit", "You've hit your limit · resets 2pm (Europe/Oslo)", "resets (2pm (Europe/Oslo))."),
        ("", "5-hour limit reached ∙ resets 7am", "resets (7am)."),
        ("usage_limit_exceeded", "You've hit your usage limit. Try again at 3:40 PM.", "resets (at 3:40 PM)."),
        ("unknown", "API usage limits. You will regain access on 2027-01-01 at 00:00 UTC.", "(on 2027-01-01 at 00:00"),
        ("server_error", "API Error: 529 Overloaded. Try again in a moment.", "another model"),
        ("connection_failed", "API Error: Connection refused (ECONNREFUSED)", "Check the network"),
        ("cyber_policy", "This was flagged.", "Reword the task"),
        ("unknown", "API Error: 418 {teapot}", "Mend what the error names"),
    ],
)
def test_the_advice_fits_the_error(code, text, advice):
    assert advice in api_error(TurnState(ending_text=text, error_code=code)).action


def test_a_reset_that_comes_as_a_time_is_given_in_local_time():
    finding = api_error(TurnState(ending_text="Claude AI usage limit reached|1790010800", limit_resets=1790010800))
    assert local_time(1790010800, "%a %d %b at %H:%M") in finding.action
    assert "1790010800" not in finding.summary


def test_a_reset_that_is_not_given_is_not_made_up():
    finding = api_error(TurnState(ending_text="You've hit your usage limit"))
    assert "does not say when" in finding.explanation and "(" not in finding.action
