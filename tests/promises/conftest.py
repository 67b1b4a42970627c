from contextlib import closing

import pytest

from tests.promises import RELEASES
from tests.support.machine import Machine


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    """The folder of what one release offered and wrote."""
    return request.param


@pytest.fixture(scope="package")
def running_laptop(tmp_path_factory):
    """One embedded gateway for these tests, which keep to their own repos."""
    with closing(Machine(tmp_path_factory.mktemp("laptop"), forks=True)) as machine:
        machine.start_embedded_gateway()
        yield machine
