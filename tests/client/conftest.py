import pytest

from tests.support.codex_rig import CodexRig
from tests.support.gemini_rig import GeminiRig


@pytest.fixture
def codex(scratch):
    """The real Codex on a scripted API. Its home is the test's scratch home."""
    rig = CodexRig(scratch)
    yield rig
    rig.close()


@pytest.fixture
def gemini(scratch):
    """The real Gemini CLI on a scripted API. Its home is the test's scratch home."""
    rig = GeminiRig(scratch)
    yield rig
    rig.close()
