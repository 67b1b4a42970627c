import pytest


@pytest.fixture
def open_paid(open_lore, provider):
    return lambda **settings: open_lore(**provider.settings | settings)


@pytest.fixture
def lore(open_paid):
    return open_paid()
