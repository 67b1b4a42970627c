"""Ask Claude Code one question, with no tools."""

import json
import re
from http import HTTPStatus

from teamlore.common.json_types import JsonObject
from teamlore.common.text import storable
from teamlore.providers.agents.failures import cannot_run, not_logged_in, usage_limit
from teamlore.providers.agents.program import Output, Program, Question
from teamlore.providers.failures import ProviderFailure, classify_status, no_connection
from teamlore.providers.transport import Reply
from teamlore.spend.meter import Usage

_OPTIONS = (
    "--print",
    # No hooks, plugins, skills or CLAUDE.md. `--bare` would also leave out the login.
    "--safe-mode",
    "--tools=",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--permission-mode=dontAsk",
    "--no-session-persistence",
    # Only this form of output tells when a usage limit resets.
    "--output-format=stream-json",
    "--verbose",
)
_VARIABLES = {
    # Otherwise "@/some/file" in a prompt sends that file to the model, even with no tools.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    # One retry lets it renew an expired login. Its default would wait out the deadline.
    "CLAUDE_CODE_MAX_RETRIES": "1",
    "DISABLE_AUTOUPDATER": "1",
}
_NO_CONNECTION = re.compile("Unable to connect|ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ENETUNREACH")
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def ask(program: Program, question: Question) -> tuple[Reply, Usage | None]:
    instructions = question.instructions
    # `--json-schema` would offer a tool, and ask again for each reply that passes a bound.
    if question.schema:
        instructions += f"\nThe reply's JSON Schema: {json.dumps(question.schema)}"
    arguments = [*_OPTIONS, f"--system-prompt={instructions}"]
    output = program.run(arguments, question.prompt, _VARIABLES)

    events = {event.get("type"): event for event in output.events()}
    result = events.get("result")
    if result is None or result.get("is_error"):
        raise _failure(program, output, events)
    text = storable(result.get("result") or "")
    return Reply(text, cut_off=result.get("stop_reason") == "max_tokens"), _usage(result)


def is_logged_in(program: Program) -> bool:
    return program.run(["auth", "status"], variables=_VARIABLES).exit_code == 0


def _usage(result: JsonObject) -> Usage | None:
    usage = result.get("usage")
    if not usage:
        return None
    input_tokens = sum(usage.get(name) or 0 for name in _INPUT_COUNTS)
    return Usage(input_tokens, usage.get("output_tokens") or 0)


def _failure(
    program: Program, output: Output, events: dict[str | None, JsonObject]
) -> ProviderFailure:
    """Say why there is no reply. `events` has the last event of each type."""
    if not events:
        return cannot_run(program.agent, output.complaint())

    result = events.get("result", {})
    status = result.get("api_error_status")
    limit = events.get("rate_limit_event", {}).get("rate_limit_info", {})
    is_at_limit = status == HTTPStatus.TOO_MANY_REQUESTS and limit.get("status") == "rejected"
    if is_at_limit or result.get("api_error") == "usage_limit_reached":
        return usage_limit(program.agent, limit.get("resetsAt"))
    if events.get("assistant", {}).get("error") == "authentication_failed":
        return not_logged_in(program.agent)

    message = result.get("result") or output.complaint()
    if _NO_CONNECTION.search(message):
        return no_connection()
    return classify_status(status, message)
