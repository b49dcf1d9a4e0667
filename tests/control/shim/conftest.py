import pytest

from tests.support.wrap_bench import WrapBench


@pytest.fixture(params=["codex", "copilot-cli", "gemini-cli"])
def wraps(request, bench):
    return WrapBench(bench.paths, bench.db, bench.project / "it's", request.param)
