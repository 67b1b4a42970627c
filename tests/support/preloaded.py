"""What the process that `forking` forks from imports, once for all of its forks."""

import gc
import importlib

from teamlore.providers import transport

for name in (
    "teamlore_cli.main",
    "teamlore_cli.hosting",
    "teamlore_cli.capture.ingest.run",
    "teamlore_gateway.mcp_http",
    "tests.support.forking",
    "psycopg",
    "sqlalchemy.dialects.postgresql.psycopg",
):
    importlib.import_module(name)
transport.import_litellm()
# Otherwise each fork's first full collection would walk, and so copy, all of that.
gc.freeze()
gc.set_threshold(20_000)
