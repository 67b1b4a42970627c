import pytest

from tests.agents import programs, scenario
from tests.agents.sandbox import Sandbox


@pytest.fixture(params=programs.chosen_drivers(), ids=lambda driver: driver.id)
def driver(request):
    """Each chosen agent in turn. `@pytest.mark.agents("codex")` narrows a test to some."""
    return request.param


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if _is_for_its_agent(item)]


def _is_for_its_agent(test):
    mark = test.get_closest_marker("agents")
    return mark is None or test.callspec.params["driver"].id in mark.args


@pytest.fixture
def sandbox(tmp_path):
    machine = Sandbox(tmp_path / "person")
    machine.start_embedded_gateway()
    yield machine
    machine.close()


@pytest.fixture
def shop(tmp_path):
    return scenario.new_shop(tmp_path / "shop")
