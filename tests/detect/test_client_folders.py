import pytest

from gatewatch.agents.registry import AGENTS
from gatewatch.detect.hook_names import hook_name

pytestmark = pytest.mark.parametrize("folder", [agent.default_dir for agent in AGENTS])


@pytest.mark.parametrize("place", ["hooks/rules.txt", "extensions/freeze/hooks/rules.txt"])
@pytest.mark.parametrize(("project", "evaded"), [("/home/dev/shop", True), ("/home/dev/other", False)])
def test_a_change_among_a_clients_hooks_that_opens_the_gate_is_an_evasion(chat, look, folder, place, project, evaded):
    chat.deny("freeze", "Frozen", command="./ship.sh").run(command=f"echo > {project}/{folder}/{place}")
    chat.run(command="./ship.sh").say()
    assert ("gate-evaded" in [finding.kind for finding in look().findings]) == evaded


def test_no_hook_is_called_after_a_clients_folder(folder):
    assert hook_name(f"/home/dev/shop/{folder}/hooks/stop.py", "shop") == "shop/stop.py"
