"""Hold an agent's writing tools to what the person and the repo have decided about capture."""

import time

from teamlore import Forbidden
from teamlore.common.json_types import JsonObject
from teamlore_cli.capture.control import hook_consent, notices, state
from teamlore_cli.capture.control.choices import Mode
from teamlore_cli.capture.control.sites import Site

# An answer whose end no hook has reported counts as going on for this long.
_LONGEST_ANSWER_SECONDS = 3_600
_SCOPES_OF_ONE_PERSON = ("private", "local")


class Write:
    """One call of a tool that writes. Creating it raises `Forbidden` if nothing may be written."""

    def __init__(self, tool: JsonObject | None, folders: list[str]) -> None:
        """`folders` are the agent's own, and any that the call names."""
        self._takes_a_repo = tool is not None and "scopeKey" in tool["inputSchema"]["properties"]
        sites = [Site(folder) for folder in folders]
        self._states = [state.at(site) for site in sites]
        for current in self._states:
            if not current.is_capturing:
                raise Forbidden(
                    f"Nothing was stored. teamlore's capture is {notices.summary(current)} "
                    "Do not try another way, and tell the user.",
                    code=state.REFUSAL_CODE,
                )

        since = time.time() - _LONGEST_ANSWER_SECONDS
        is_set_private = any(current.mode is Mode.PRIVATE for current in self._states)
        self._is_private = is_set_private or hook_consent.is_unannounced_private(
            sites[0].top, since
        )

    def cleaned(self, arguments: JsonObject) -> JsonObject:
        """Replace the texts and paths that the repo never has captured."""
        for current in self._states:
            arguments = current.exclusions.clean_all(arguments)
        return arguments

    def addressed(self, arguments: JsonObject) -> JsonObject:
        """Send a private conversation's write to its author's part of the repo."""
        scope = arguments.get("scope") or "repo"
        if not self._is_private or (self._takes_a_repo and scope in _SCOPES_OF_ONE_PERSON):
            return arguments
        if self._takes_a_repo and scope == "repo":
            return arguments | {"scope": "private"}
        raise Forbidden(
            "Nothing was stored. This conversation is private, and others could read what this "
            "call writes. Use `remember` without a scope.",
            code="capture_private",
        )


def only_reads(tool: JsonObject | None, arguments: JsonObject) -> bool:
    if tool is None:
        return False
    if tool["name"] == "search":
        # It lacks the hint only because a reranking is journalled, with its query.
        return not arguments.get("rerank")
    return bool(tool.get("annotations", {}).get("readOnlyHint"))
