import pytest

from tests.support.codex_rig import CodexRig


@pytest.fixture
def codex(scratch):
    """The real Codex on a scripted API. Its home is the test's scratch home."""
    rig = CodexRig(scratch)
    yield rig
    rig.close()
