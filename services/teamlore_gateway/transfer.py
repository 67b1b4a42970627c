"""`GET /export` and `POST /import`: these stream any amount of data, so they are not operations."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from fastapi import Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from starlette.concurrency import iterate_in_threadpool, run_in_threadpool
from starlette.requests import ClientDisconnect

from teamlore.access.principal import Capability, Principal
from teamlore.common.export_lines import checked_lines
from teamlore.common.home import make_private_directory
from teamlore.db.database import Database
from teamlore.errors import InvalidRequest, Unavailable
from teamlore.logs import log
from teamlore.transfer.export import export
from teamlore.transfer.importing import import_lines


async def send_export(database: Database, principal: Principal) -> Response:
    """Stream the whole store as JSON Lines."""
    principal.require(Capability.READ)
    principal.require(Capability.OPERATOR)
    principal.require_every_scope()
    lines = export(database, principal.name)
    # Read the first line now, so that a database failure gives an error status, not a cut stream.
    header = await run_in_threadpool(next, lines)

    async def body() -> AsyncIterator[bytes]:
        try:
            yield header
            async for block in iterate_in_threadpool(lines):
                yield block
        finally:
            lines.close()

    log.info("export", by=principal.name)
    return StreamingResponse(body(), media_type="application/jsonl")


async def receive_import(database: Database, principal: Principal, request: Request) -> Response:
    """Import an export as it is uploaded. Nothing after its first bad line is stored."""
    # An import can add reviewed memory and tokens, so it needs every capability.
    for capability in Capability:
        principal.require(capability)
    principal.require_every_scope()
    home = make_private_directory(database.settings.home)
    upload = request.stream()
    lines = checked_lines(_blocks_for_thread(upload, asyncio.get_running_loop()))
    try:
        with tempfile.TemporaryDirectory(dir=home, prefix="import-") as scratch:
            imported = await run_in_threadpool(
                import_lines, database, lines, Path(scratch), principal
            )
    except ClientDisconnect:
        raise InvalidRequest("The upload was cut off.") from None
    except OSError as error:
        raise Unavailable(f"The gateway cannot store the upload: {error.strerror}.") from None
    finally:
        await _discard(upload)
    log.info("import", by=principal.name, mode=imported.mode)
    return JSONResponse({"result": imported.as_json()})


def _blocks_for_thread(
    upload: AsyncIterator[bytes], loop: asyncio.AbstractEventLoop
) -> Iterator[bytes]:
    """Let a worker thread read the upload, which only the event loop can receive."""

    async def receive() -> bytes | None:
        return await anext(upload, None)

    while (block := asyncio.run_coroutine_threadsafe(receive(), loop).result()) is not None:
        yield block


async def _discard(upload: AsyncIterator[bytes]) -> None:
    """Read what is left, since a caller that is still sending would not see the error."""
    with contextlib.suppress(ClientDisconnect):
        async for _ in upload:
            pass
