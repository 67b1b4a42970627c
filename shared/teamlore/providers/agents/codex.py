"""Ask Codex one question, with no tools.

The owner's settings are loaded, since they say where requests go. What could act is overridden.
"""

import glob
import json
import os
import re
import tomllib
from collections.abc import Sequence
from datetime import datetime, timedelta
from http import HTTPStatus
from pathlib import Path
from typing import Any

from teamlore.common.json_types import JsonObject
from teamlore.common.text import storable
from teamlore.providers.agents.failures import cannot_run, not_logged_in, usage_limit
from teamlore.providers.agents.program import Output, Program, Question
from teamlore.providers.failures import ProviderFailure, classify_status, no_connection
from teamlore.providers.transport import Reply
from teamlore.spend.meter import Usage

_OPTIONS = (
    "--json",
    "--ephemeral",
    "--skip-git-repo-check",
    "--ignore-rules",
    "--sandbox=read-only",
)
_FEATURES_OFF = (
    "apps",
    "browser_use",
    "code_mode",
    "code_mode_only",
    "computer_use",
    "goals",
    "hooks",
    "image_generation",
    "incremental_tools",
    "memories",
    "multi_agent_v2",
    "plugins",
    "shell_snapshot",
    "shell_tool",
    "sleep_tool",
    "tool_suggest",
    "unbounded_connection_retries",
    "unified_exec",
    "view_image",
)
_SETTINGS = (
    *(f"features.{feature}=false" for feature in _FEATURES_OFF),
    "agents.enabled=false",
    'approval_policy="never"',
    'developer_instructions=""',
    "include_collaboration_mode_instructions=false",
    "include_environment_context=false",
    "include_permissions_instructions=false",
    "notify=[]",
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "tools.experimental_request_user_input.enabled=false",
    "tools.update_plan.enabled=false",
    'web_search="disabled"',
)
# No setting turns off `apply_patch` or the JavaScript tool. A model's entry in the catalog does.
_WITHOUT_TOOLS: JsonObject = {
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
    "tool_mode": None,
}
_SYSTEM_SKILLS = Path("/etc/codex/skills")

_STATUS = re.compile(r'\bstatus"?:? ?(\d{3})\b')
# In local time: "try again at 3:14 PM", or "try again at Jan 1st, 2027 8:48 AM".
_RESET = re.compile(
    r"try again at (?:(?P<day>[a-z]{3} \d\d?)[a-z]{2}, (?P<year>\d{4}) )?(?P<time>\d+:\d\d [ap]m)",
    re.IGNORECASE,
)


def ask(program: Program, question: Question) -> tuple[Reply, Usage | None]:
    instructions_file = program.write_file("instructions.md", question.instructions)
    catalog_file = program.write_file("models.json", json.dumps(_catalog_without_tools(program)))
    settings = [
        *_SETTINGS,
        f"model_instructions_file={_quoted(instructions_file)}",
        f"model_catalog_json={_quoted(catalog_file)}",
        _setting_without_mcp_servers(program),
        _setting_without_skills(),
    ]
    arguments = ["exec", *_OPTIONS, *_as_options(settings)]
    if question.schema:
        schema_file = program.write_file("schema.json", json.dumps(question.schema))
        arguments.append(f"--output-schema={schema_file}")
    output = program.run([*arguments, "-"], question.prompt)

    text = ""
    for event in output.events():
        item = event.get("item", {})
        if item.get("type") == "agent_message":
            text = item["text"]
        if event.get("type") == "turn.completed":
            return Reply(storable(text), cut_off=False), _usage(event)
    raise _failure(program, output)


def is_logged_in(program: Program) -> bool:
    """Say whether Codex has a login, or is set up with a key that takes its place."""
    if os.environ.get("CODEX_API_KEY") or _has_own_provider():
        return True
    return program.run(["login", "status"]).exit_code == 0


def reset_time(message: str, now: datetime) -> datetime | None:
    """Read when a usage limit ends. Codex names the day only if it is not today."""
    match = _RESET.search(message)
    if match is None:
        return None
    day = f"{match['day']} {match['year']}" if match["day"] else f"{now:%b %d %Y}"
    try:
        minute = datetime.strptime(f"{day} {match['time']}", "%b %d %Y %I:%M %p").astimezone()
    except ValueError:
        return None
    # Codex leaves out the seconds.
    return minute + timedelta(minutes=1)


def _codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def _has_own_provider() -> bool:
    try:
        settings = tomllib.loads((_codex_home() / "config.toml").read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return False
    return bool(settings.get("model_provider", "openai") != "openai")


def _catalog_without_tools(program: Program) -> JsonObject:
    catalog = _query(program, "debug", "models")
    return {"models": [model | _WITHOUT_TOOLS for model in catalog["models"]]}


def _setting_without_mcp_servers(program: Program) -> str:
    # An override is merged into the owner's table, so each server has to be named.
    servers = _query(program, "mcp", "list", "--json")
    entries = [f"{_quoted(server['name'])}={{enabled=false}}" for server in servers]
    return f"mcp_servers={{{','.join(entries)}}}"


def _setting_without_skills() -> str:
    # "$name" in a prompt loads that skill, unless the skill itself is turned off.
    entries = []
    for folder in (_codex_home() / "skills", Path.home() / ".agents/skills", _SYSTEM_SKILLS):
        # `Path.glob` would not follow the links that skills are often installed as.
        names = glob.glob("**/SKILL.md", root_dir=folder, recursive=True, include_hidden=True)  # noqa: PTH207
        entries += [f"{{path={_quoted(str(folder / name))},enabled=false}}" for name in names]
    return f"skills.config=[{','.join(entries)}]"


def _query(program: Program, *arguments: str) -> Any:
    """Run a command that prints JSON and asks no model."""
    output = program.run([*arguments, *_as_options(_SETTINGS)])
    try:
        return json.loads(output.stdout)
    except ValueError:
        raise cannot_run(program.agent, output.complaint()) from None


def _as_options(settings: Sequence[str]) -> list[str]:
    return [f"--config={setting}" for setting in settings]


def _quoted(text: str) -> str:
    """Write a TOML string."""
    return json.dumps(text, ensure_ascii=False)


def _usage(event: JsonObject) -> Usage | None:
    usage = event.get("usage")
    if not usage:
        return None
    return Usage(usage.get("input_tokens", 0), usage.get("output_tokens", 0))


def _failure(program: Program, output: Output) -> ProviderFailure:
    events = output.events()
    if not events:
        return cannot_run(program.agent, output.complaint())
    message = events[-1].get("error", {}).get("message") or output.complaint()

    if "usage limit" in message:
        reset = reset_time(message, datetime.now().astimezone())
        return usage_limit(program.agent, reset.timestamp() if reset else None)
    match = _STATUS.search(message)
    status = int(match[1]) if match else None
    if status == HTTPStatus.UNAUTHORIZED or "sign in again" in message:
        return not_logged_in(program.agent)
    if "Missing environment variable" in message:
        return cannot_run(program.agent, message)
    if "error sending request" in message:
        return no_connection()
    if status is None and "invalid_request_error" in message:
        status = HTTPStatus.BAD_REQUEST
    return classify_status(status, message)
