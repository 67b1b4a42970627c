"""The official MCP client, on either transport."""

import contextlib

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client


def over_stdio(machine, *options, cwd=None, **client_options):
    command, *arguments = machine.program
    return mcp.Client(
        mcp.StdioServerParameters(
            command=command,
            args=[*arguments, "mcp", *options],
            env=machine.environment(),
            cwd=cwd or machine.folder,
        ),
        **client_options,
    )


@contextlib.asynccontextmanager
async def over_http(url, token):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http,
        mcp.Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield client


async def result_of(client, name, /, **arguments):
    answer = await client.call_tool(name, arguments)
    assert not answer.is_error, answer.content
    return answer.structured_content["result"]
