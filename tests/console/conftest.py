import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.conftest import unavailable


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        unavailable("chromium is not on the PATH, so the console's tests cannot run")
    with sync_playwright() as playwright:
        # Playwright's own flags turn off updates, sync and reports.
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(30_000)
        yield context.new_page()
