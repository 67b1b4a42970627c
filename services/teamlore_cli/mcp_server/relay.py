"""Relay an agent's tool calls to the gateway.

The relay adds what only the client knows (the repo, branch and machine, and the state of cited
files), and redacts secrets.
"""

import contextlib
import copy
import os
import platform
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from teamlore import InvalidRequest, TeamloreError, Unavailable
from teamlore.common import operation_names, tool_results
from teamlore.common.json_types import JsonObject
from teamlore.common.profiles import Profile, instructions
from teamlore.local import checkout, freshness, working_directory
from teamlore_cli.mcp_server.gateway import Gateway, error_in
from teamlore_cli.mcp_server.toolset import Toolset

if TYPE_CHECKING:
    from teamlore_cli.mcp_server.writing import Write


class Relay(Toolset):
    """Offers the gateway's tools: those of the allowlist, or else those of the profile."""

    def __init__(self, profile: Profile, allowlist: list[str]) -> None:
        self.instructions = instructions(profile)
        self._replies_in_text = profile is Profile.ESSENTIAL
        self._gateway = Gateway(profile, allowlist)
        self._start_folder = str(working_directory.require())
        # Worked out now, because the folder may be removed while the agent still runs.
        self._start_repo = checkout.repo_key(self._start_folder)
        # Listing raises if the allowlist has an unknown name, so a typo fails at the start.
        # An unreachable gateway is no reason to fail: it may be back by the first call.
        with contextlib.suppress(Unavailable):
            self._gateway.tools()

    def tools(self) -> list[JsonObject]:
        """List the tools. Add `repoPath` to those that take `scopeKey`: the relay converts it."""
        tools = copy.deepcopy(self._gateway.tools())
        for tool in tools:
            properties = tool["inputSchema"]["properties"]
            if "scopeKey" in properties:
                properties["repoPath"] = {"type": "string"}
        return tools

    def refresh(self) -> bool:
        try:
            return self._gateway.refresh_tools()
        except TeamloreError:
            # The list stays as it is. A call will report what is wrong.
            return False

    def call(self, name: str, arguments: JsonObject) -> JsonObject:
        """Call a tool. If it needs a repo and got none, retry with the working directory's."""
        if working_directory.find() is None:
            # The folder may have been made again, such as by a new clone.
            with contextlib.suppress(OSError):
                os.chdir(self._start_folder)
        try:
            answer = self._call_once(name, arguments)
            if error_in(answer).get("code") == "scope_required":
                return self._call_once(name, arguments | {"cwd": "."})
        except TeamloreError as error:
            if not self._replies_in_text:
                raise
            return tool_results.plain_failure(error)
        return answer

    def _call_once(self, name: str, original: JsonObject) -> JsonObject:
        # Imported here, since an agent waits for the relay to start.
        from teamlore.local.arguments import folder_of_call, prepare_arguments

        write = self._as_write(name, original)
        if write:
            # This comes first, so that a listed file is not cited either.
            original = write.cleaned(original)
        arguments = prepare_arguments(name, original, self._key_of, self._gateway.line_salts)
        if name == "blame" and self._replies_in_text:
            arguments["includeDetails"] = True
        folder = folder_of_call(original, arguments)
        root = checkout.top_level(folder) if folder else None
        if root and name in operation_names.TAKE_A_BRANCH and not arguments.get("branch"):
            arguments["branch"] = checkout.current_branch(root)
        if root and folder and name == "get_briefing":
            return self._get_briefing(arguments, root, folder)
        if name == "append_raw":
            _add_origin(arguments, root)
        if root and name in operation_names.FILTER_BY_FILE:
            _root_the_file(arguments, root)
        if write:
            arguments = write.addressed(write.cleaned(arguments))

        answer = self._gateway.call(name, arguments)
        if not root or answer.get("isError") or "structuredContent" not in answer:
            return answer
        result = _with_file_states(answer["structuredContent"]["result"], root)
        return tool_results.success(name, result)

    def _as_write(self, name: str, arguments: JsonObject) -> "Write | None":
        """Return None for a tool that only reads. Raise if capture is paused or off."""
        # Imported here, since an agent waits for the relay to start.
        from teamlore_cli.mcp_server import writing

        tool = self._gateway.definition_of(name)
        if writing.only_reads(tool, arguments):
            return None
        folders = [self._start_folder]
        named_folder = arguments.get("repoPath") or arguments.get("cwd")
        if isinstance(named_folder, str) and named_folder != "." and "\0" not in named_folder:
            folders.append(checkout.absolute_path(named_folder))
        return writing.Write(tool, folders)

    def _get_briefing(self, arguments: JsonObject, root: str, folder: str) -> JsonObject:
        # Imported here, since an agent waits for the relay to start.
        from teamlore.local import checked_briefing

        def ask(more_arguments: JsonObject) -> JsonObject:
            answer = self._gateway.call("get_briefing", arguments | more_arguments, as_data=True)
            content = answer["structuredContent"]
            if answer.get("isError"):
                raise InvalidRequest(content["error"]["message"], code=content["error"]["code"])
            briefing: JsonObject = content["result"]
            return briefing

        briefing = checked_briefing.fetch(ask, root, folder)
        if self._replies_in_text:
            return tool_results.plain(briefing["text"])
        return tool_results.success("get_briefing", briefing)

    def _key_of(self, folder: object) -> str:
        """Return a folder's repo key. The start folder keeps its key after it has been removed."""
        if folder in (".", self._start_folder) and working_directory.find() is None:
            return self._start_repo
        return checkout.key_of_folder(folder)


def _root_the_file(arguments: JsonObject, root: str) -> None:
    """Write the filter `file` from the repo's root, since agents like absolute paths."""
    file = arguments.get("file")
    if file and isinstance(file, str):
        arguments["file"] = checkout.path_in_repo(file, root)


def _add_origin(arguments: JsonObject, root: str | None) -> None:
    """Add this machine's name and commit to a turn's metadata, unless the agent set them."""
    metadata = arguments.get("metadata") or {}
    if not isinstance(metadata, dict):
        # Leave invalid metadata as it is, for the gateway to report.
        return
    origin = {}
    if machine := platform.node():
        origin["machine"] = machine
    commit = checkout.head_commit(root) if root else None
    if commit:
        origin["commit"] = commit
    arguments["metadata"] = origin | metadata


def _with_file_states(result: Any, root: str) -> Any:
    """Add `staleness` to each record that cites files: whether they have changed since."""
    if isinstance(result, dict) and "marks" in result:
        from teamlore.local import checked_briefing

        return checked_briefing.check(result, root)
    records = list(_records_citing_files(result))
    all_states = freshness.file_states(root, [record["cites"] for record in records])
    for record, states in zip(records, all_states, strict=True):
        cites = record["cites"]
        staleness = {"state": freshness.worst_state(states), "files": states}
        # Only a checkpoint has this key.
        is_checkpoint = "throughSeq" in record
        if is_checkpoint:
            staleness["since"] = freshness.commits_since(root, cites["commit"])
        record["staleness"] = staleness
        # Keep the paths and drop the blob ids, which would waste the agent's tokens.
        cites["files"] = list(cites["files"])
    return result


def _records_citing_files(value: object) -> Iterator[JsonObject]:
    """Yield the repo's records that cite files, at any depth."""
    if isinstance(value, list):
        for item in value:
            yield from _records_citing_files(item)
    elif isinstance(value, dict):
        is_repo_record = value.get("scopeType", "repo") == "repo"
        if is_repo_record and value.get("cites"):
            yield value
        for name, item in value.items():
            # Metadata is whatever a caller sent, so a `cites` in there means nothing.
            if name not in ("metadata", "cites"):
                yield from _records_citing_files(item)
