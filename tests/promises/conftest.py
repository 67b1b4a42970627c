import pytest

from tests.promises import RELEASES


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    """The folder of what one release offered and wrote."""
    return request.param
