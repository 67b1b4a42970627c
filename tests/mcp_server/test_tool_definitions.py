"""Every profile's tools, as strict clients read them."""

import pytest

from teamlore.common.profiles import Profile
from teamlore_gateway.registry import OPERATIONS
from teamlore_gateway.tools import LOSE_NOTHING, ToolSet

PROFILES = [profile for profile in Profile if profile is not Profile.MARKDOWN]
GEMINI_TAKES = set(
    "type description properties required items enum default minimum maximum format pattern "
    "minLength".split()
)


def schemas_within(schema):
    yield schema
    for inner in schema.get("properties", {}).values():
        yield from schemas_within(inner)
    if "items" in schema:
        yield from schemas_within(schema["items"])


@pytest.mark.parametrize("profile", PROFILES)
def test_schemas_have_nothing_that_gemini_refuses(profile):
    for tool in ToolSet(profile).tools():
        for schema in schemas_within(tool["inputSchema"]):
            assert schema.keys() <= GEMINI_TAKES, tool["name"]
            assert all(isinstance(value, str) for value in schema.get("enum", [])), tool["name"]


def test_no_tool_is_open_to_the_world_and_only_some_may_destroy():
    hints = {tool["name"]: tool["annotations"] for tool in ToolSet(Profile.ALL).tools()}
    assert {hint["openWorldHint"] for hint in hints.values()} == {False}
    for name in ("remember", "set_task", "record_event", "append_raw"):
        assert hints[name]["destructiveHint"] is False
    assert hints["purge_session"] == {"openWorldHint": False}
    assert all(not OPERATIONS[name].only_reads for name in LOSE_NOTHING)
