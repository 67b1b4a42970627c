"""Find the tool calls in a script's source, without running it.

An argument is known if it is made of literals, or of variables that were set to literals.
Anything that only running the script would tell is None.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from teamlore.common import limits

_TOKEN = re.compile(
    r"""
    (?P<comment> //[^\n]* | /\* .*? (?: \*/ | \Z ) )
    | " (?: [^"\\\n] | \\. )*+ "?
    | ' (?: [^'\\\n] | \\. )*+ '?
    | ` (?: [^`\\] | \\. )*+ `?
    | [\w$.]+                       # A number, or a name such as `tools.apply_patch`
    | [=!<>+]+
    | \S
    """,
    re.DOTALL | re.VERBOSE,
)
_QUOTES = ('"', "'", "`")
_NAME = re.compile(r"[A-Za-z_$][\w$.]*")
_INTEGER = re.compile(r"\d{1,20}")
# As in `${name}`.
_SUBSTITUTION = re.compile(r"(?<!\\)\$\{([^{}]*)\}")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED_CHARACTERS = {"n": "\n", "r": "\r", "t": "\t", "\n": ""}
_MAX_DEPTH = 50


class ToolCall(NamedTuple):
    name: str
    argument: object


class _Group(NamedTuple):
    """What stands between a pair of brackets."""

    opening: str
    nodes: list["_Node"]


_Node = str | _Group
_Variables = dict[str, object]


def tool_calls(source: str) -> list[ToolCall]:
    """Return each `tools.name(argument)` in the source, in the order in which they are written."""
    return list(_calls_in(_parse(source), variables={}))


def _parse(source: str) -> list[_Node]:
    """Split the source into tokens, and nest them by their brackets."""
    script: list[_Node] = []
    open_lists = [script]
    for match in _TOKEN.finditer(source):
        token = match[0]
        if len(open_lists) > _MAX_DEPTH:
            break
        if token in ("(", "[", "{"):
            group = _Group(token, [])
            open_lists[-1].append(group)
            open_lists.append(group.nodes)
        elif token in (")", "]", "}") and len(open_lists) > 1:
            open_lists.pop()
        elif not match["comment"]:
            open_lists[-1].append(token)
    return script


def _calls_in(nodes: list[_Node], variables: _Variables) -> Iterator[ToolCall]:
    for index in range(len(nodes)):
        match nodes[index : index + 2]:
            case [str(name), "="]:
                variables[name] = _value(_expression_at(nodes, index + 2), variables)
            case [str(name), "+="]:
                variables[name] = None
            case [str(name), _Group("(", argument)] if name.startswith("tools."):
                first_argument = _split(argument, ",")[0]
                yield ToolCall(name.removeprefix("tools."), _value(first_argument, variables))
            case [_Group(_, inner), *_]:
                yield from _calls_in(inner, variables)


def _expression_at(nodes: list[_Node], start: int) -> list[_Node]:
    end = start + 1
    while end < len(nodes) and nodes[end] not in (";", ",", "="):
        node = nodes[end]
        # Semicolons are optional, so a name that follows a value starts the next statement.
        if isinstance(node, str) and _NAME.match(node) and not _is_operator(nodes[end - 1]):
            break
        end += 1
    return nodes[start:end]


def _is_operator(node: _Node) -> bool:
    return node in ("+", "?", ":", "|", "&")


def _value(nodes: list[_Node], variables: _Variables) -> object:
    match nodes:
        case [str(token)]:
            return _token_value(token, variables)
        case ["String.raw", str(template)]:
            return template[1:-1]
        case [_Group("{", properties)]:
            return _object(properties, variables)
        case [_Group("[", items)]:
            return _array(items, variables)
        case [_Group("[", items), ".join", _Group("(", separator)]:
            return _join(_array(items, variables), _value(separator, variables))
        case _ if "+" in nodes:
            return _join([_value(term, variables) for term in _split(nodes, "+")], "")
        case _:
            return None


def _token_value(token: str, variables: _Variables) -> object:
    if token.startswith("`"):
        return _template(token[1:-1], variables)
    if token.startswith(_QUOTES):
        return _unescape(token[1:-1])
    if _INTEGER.fullmatch(token):
        return int(token)
    return variables.get(token)


def _object(nodes: list[_Node], variables: _Variables) -> dict[str, object]:
    properties: dict[str, object] = {}
    for entry in _split(nodes, ","):
        match entry:
            case [str(key), ":", *value]:
                properties[key.strip("\"'")] = _value(value, variables)
            case [str(name)]:
                # `{cmd}` is short for `{cmd: cmd}`.
                properties[name] = variables.get(name)
    return properties


def _array(nodes: list[_Node], variables: _Variables) -> list[object]:
    return [_value(item, variables) for item in _split(nodes, ",") if item]


def _template(text: str, variables: _Variables) -> str | None:
    pieces: list[object] = []
    position = 0
    for substitution in _SUBSTITUTION.finditer(text):
        pieces.append(_unescape(text[position : substitution.start()]))
        pieces.append(variables.get(substitution[1].strip()))
        position = substitution.end()
    pieces.append(_unescape(text[position:]))
    return _join(pieces, "")


def _join(pieces: list[object], separator: object) -> str | None:
    texts = [piece for piece in pieces if isinstance(piece, str)]
    if len(texts) < len(pieces) or not isinstance(separator, str):
        return None
    # A few lines of `text = text + text` would fill the memory.
    if sum(len(text) + len(separator) for text in texts) > limits.TEXT_BYTES:
        return None
    return separator.join(texts)


def _split(nodes: list[_Node], separator: str) -> list[list[_Node]]:
    parts: list[list[_Node]] = [[]]
    for node in nodes:
        if node == separator:
            parts.append([])
        else:
            parts[-1].append(node)
    return parts


def _unescape(text: str) -> str:
    return _ESCAPE.sub(_escaped_character, text)


def _escaped_character(escape: re.Match[str]) -> str:
    code = escape[1]
    if len(code) > 1:
        return chr(int(code[1:], 16))
    return _ESCAPED_CHARACTERS.get(code, code)
