import threading

import pytest
import uvicorn

from teamlore.access.keyring import Keyring
from teamlore_cli.capture import context, tool_context
from teamlore_cli.capture.spool import Spool
from teamlore_gateway.app import create_app
from teamlore_gateway.origins import OriginCheck
from teamlore_gateway.server import listen
from tests.support.harness import AGENT


@pytest.fixture
def spool(lore, monkeypatch):
    """The spool of a laptop that is signed in to `lore`."""
    keyring = Keyring(lore.database, {"token": AGENT})
    app = create_app(lore.backend, keyring, OriginCheck(lore.settings.allowed_hosts, "127.0.0.1"))
    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", ws="none", log_config=None))
    listener = listen("127.0.0.1", 0)
    monkeypatch.setenv("TEAMLORE_URL", f"http://127.0.0.1:{listener.getsockname()[1]}")
    monkeypatch.setenv("TEAMLORE_TOKEN", "token")
    # No test here depends on how busy the machine is.
    monkeypatch.setattr(context, "_BRIEFING_SECONDS", 60)
    monkeypatch.setattr(context, "_BRIEFING_WITHOUT_CACHE_SECONDS", 60)
    monkeypatch.setattr(context, "_REMINDERS_SECONDS", 60)
    monkeypatch.setattr(tool_context, "_ANSWER_SECONDS", 60)
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    yield Spool()
    server.should_exit = True
    thread.join()
