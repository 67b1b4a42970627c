import pytest

from tests.support.harness import Harness


@pytest.fixture
def other(tmp_path_factory):
    """A second store, as on another machine."""
    harness = Harness(home=tmp_path_factory.mktemp("other"))
    yield harness
    harness.close()
