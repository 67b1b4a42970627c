import pytest
from tenacity import wait_none

from teamlore.providers import metered
from tests.support.provider import VENDORS, ScriptedProvider


@pytest.fixture(params=list(VENDORS))
def vendor(request):
    """A scripted provider in each vendor's format, with a model from litellm's list."""
    with ScriptedProvider(vendor=request.param) as server:
        yield server


@pytest.fixture
def open_paid(open_lore, provider):
    """Opens a harness whose model is the scripted provider."""

    def open_harness(**settings):
        return open_lore(**(provider.settings | settings))

    return open_harness


@pytest.fixture
def lore(open_paid):
    return open_paid()


@pytest.fixture
def impatient(monkeypatch):
    """A job waits neither for admission nor between its tries."""
    monkeypatch.setattr(metered, "_MAX_ADMISSION_WAIT_SECONDS", 0)
    monkeypatch.setattr(metered, "_BACKOFF", wait_none())
