"""Add teamlore's entries to an agent's configuration, or take them out, and touch nothing else.

An edit takes a file's text, or None if there is no file, and returns the same.
"""

import json
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Edit = Callable[[str | None], str | None]
Json = dict[str, Any]

NAME = "teamlore"
_OUR_HOOK = re.compile(r"(?:teamlore|(?:'[^']+'|\S+) -m teamlore_cli) hook \w+(?: --agent codex)?")
_CALLS_OUR_HOOK = re.compile(r"teamlore(?:_cli)?['\"]? hook [A-Z]")
_BEGIN, _END = "# teamlore: begin", "# teamlore: end"
_OUR_BLOCK = re.compile(rf"(?:^\n)?^{_BEGIN}\n.*?^{_END}$\n?", re.DOTALL | re.MULTILINE)
_SIGNATURE = "<!-- Written by `teamlore setup`. Delete this line to keep your own edits. -->"


class Unusable(Exception):
    """The file must be left as it is, for the reason given."""


def hooks(wanted: Mapping[str, Json]) -> Edit:
    """`wanted` holds our hook for each event. Any other hook of ours is removed."""

    def change(settings: Json) -> None:
        events = _member(settings, "hooks", dict)
        for event in dict.fromkeys([*events, *wanted]):
            if event in wanted or isinstance(events[event], list):
                _set_hook(events, event, wanted.get(event))
        _store(settings, "hooks", events)

    return _json_edit(change)


def mcp_server(server: Json | None) -> Edit:
    def change(settings: Json) -> None:
        servers = _member(settings, "mcpServers", dict)
        if NAME in servers and not _is_our_server(servers[NAME]):
            return
        _store(servers, NAME, server)
        _store(settings, "mcpServers", servers)

    return _json_edit(change)


def toml_mcp_server(server: Json | None) -> Edit:
    """As a marked block at the end, so that the file's comments and layout stay."""

    def edit(text: str | None) -> str | None:
        _parse_toml(text or "")
        rest = _OUR_BLOCK.sub("", text or "")
        if server is None or NAME in _member(_parse_toml(rest), "mcp_servers", dict):
            return text if rest == (text or "") else rest or None
        fields = (
            f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in server.items()
        )
        block = "\n".join([_BEGIN, f"[mcp_servers.{NAME}]", *fields, _END, ""])
        if text and block in text:
            return text
        gap = "" if not rest else "\n" if rest.endswith("\n") else "\n\n"
        _parse_toml(rest + gap + block)
        return rest + gap + block

    return edit


def own_file(content: str | None) -> Edit:
    def edit(text: str | None) -> str | None:
        if text is not None and _SIGNATURE not in text:
            return text
        return content and f"{content}\n{_SIGNATURE}\n"

    return edit


def _set_hook(events: Json, event: str, hook: Json | None) -> None:
    groups: list[Any] = _member(events, event, list)
    if any(_is_their_wrapper(each) for group in groups for each in _entries(group)):
        hook = None
    ours = [each for group in groups for each in _entries(group) if _is_our_hook(each)]
    # One that differs only in its timeout, say, was adjusted by its user.
    if [each["command"] for each in ours] == ([hook["command"]] if hook else []):
        return
    kept = []
    for group in groups:
        others = [each for each in _entries(group) if not _is_our_hook(each)]
        if len(others) == len(_entries(group)):
            kept.append(group)
        elif others:
            kept.append(group | {"hooks": others})
    _store(events, event, kept + ([{"hooks": [hook]}] if hook else []))


def _entries(group: Any) -> Sequence[Any]:
    return (
        group["hooks"] if isinstance(group, dict) and isinstance(group.get("hooks"), list) else []
    )


def _is_our_hook(entry: Any) -> bool:
    return isinstance(entry, dict) and bool(_OUR_HOOK.fullmatch(str(entry.get("command"))))


def _is_their_wrapper(entry: Any) -> bool:
    """A command of the user's own that runs our hook among other things."""
    command = str(entry.get("command")) if isinstance(entry, dict) else ""
    return bool(_CALLS_OUR_HOOK.search(command)) and not _is_our_hook(entry)


def _is_our_server(present: Any) -> bool:
    """Not one of that name that its user wrote or adjusted."""
    if not (isinstance(present, dict) and present.keys() == {"command", "args"}):
        return False
    return present["args"] == ["-m", "teamlore_cli", "mcp"] or [*present.values()] == [
        NAME,
        ["mcp"],
    ]


def _member(parent: Json, name: str, kind: type) -> Any:
    if not isinstance(value := parent.get(name, kind()), kind):
        raise Unusable(f'its "{name}" is not {"a list" if kind is list else "an object"}')
    return value


def _store(parent: Json, name: str, value: Any) -> None:
    if value:
        parent[name] = value
    else:
        parent.pop(name, None)


def _json_edit(change: Callable[[Json], None]) -> Edit:
    def edit(text: str | None) -> str | None:
        before, settings = _parse_json(text), _parse_json(text)
        change(settings)
        if settings == {name: value for name, value in before.items() if name in settings or value}:
            return text
        if not settings:
            return None
        indent = re.search(r"^[ \t]+(?=\")", text or "", re.MULTILINE)
        written = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False)
        return written + "\n" * (not text or text.endswith("\n"))

    return edit


def _parse_json(text: str | None) -> Json:
    try:
        settings = json.loads((text or "").strip() or "{}", object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise Unusable(f"it is not JSON ({error})") from None
    if not isinstance(settings, dict):
        raise Unusable("it is not a JSON object")
    return settings


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    if len(found := dict(pairs)) < len(pairs):
        raise Unusable("it repeats a key, and writing it back would lose one of the two")
    return found


def _parse_toml(text: str) -> Json:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Unusable(f"it is not TOML, or would not be with our entry ({error})") from None
