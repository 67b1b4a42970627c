"""Find the regular expressions in teamlore's source, and how each is applied."""

import ast
import builtins
import importlib
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from teamlore.common import scope_keys, signatures
from teamlore.common.secret_rules import RULES

ROOT = Path(__file__).parents[2]
_SOURCE_FOLDERS = ("shared", "services", "workers")
_SCANNING = {"search", "findall", "finditer", "sub", "subn", "split"}
_ANCHORED = {"match", "fullmatch"}
# Where a function of `re` takes its flags, if they are not given by name.
_FLAGS_POSITION = {"compile": 1, "match": 2, "fullmatch": 2, "search": 2, "findall": 2}
_FLAGS_POSITION["finditer"] = 2


class Use(NamedTuple):
    place: str
    pattern: re.Pattern
    # "match", "fullmatch", or "scan" for anything that tries each position.
    method: str


class _AnyText(dict):
    """Stands in for local variables, so that a pattern built around a word can be evaluated."""

    def __init__(self, module):
        super().__init__(vars(module))

    def __missing__(self, name):
        return getattr(builtins, name, "word")


def find_uses():
    """Return the uses of patterns, and the places whose pattern is known only when they run."""
    trees = {path: ast.parse(path.read_text()) for path in _source_files()}
    methods_anywhere = _methods_by_name(trees.values())
    uses = list(_in_tables())
    unknown = []
    for path, tree in trees.items():
        names = _names_of_values(tree)
        methods_here = _methods_by_name([tree])
        for call in filter(_is_call_of_re, ast.walk(tree)):
            place = f"{path.relative_to(ROOT)}:{call.lineno}"
            pattern = _evaluate(call, _module_at(path))
            if pattern is None:
                unknown.append(place)
                continue
            applied = {call.func.attr}
            if applied == {"compile"}:
                name = names.get(call, "_")
                methods = methods_here if name.startswith("_") else methods_anywhere
                applied = methods.get(name)
            for method in _kinds_of(applied):
                uses.append(Use(place, pattern, method))
        uses += _compiled_by_helpers(path, {use.pattern for use in uses}, methods_anywhere)
    return uses, unknown


def _in_tables():
    """Yield the patterns that a loop takes from a table of strings."""
    for rule in RULES:
        for pattern in filter(None, (rule.pattern, rule.within)):
            yield Use(f"secret_rules {rule.kind}", re.compile(pattern), "scan")
    for pattern, _ in signatures._VARYING:
        yield Use("signatures._VARYING", re.compile(pattern), "scan")
    for pattern in scope_keys._AZURE_KEYS:
        yield Use("scope_keys._AZURE_KEYS", re.compile(pattern), "fullmatch")


def _compiled_by_helpers(path, known, methods):
    for name, value in vars(_module_at(path)).items():
        if name.startswith("__"):
            continue
        for pattern in _patterns_in(value):
            if pattern not in known:
                for method in _kinds_of(methods.get(name)):
                    yield Use(f"{path.relative_to(ROOT)} {name}", pattern, method)


def _patterns_in(value):
    if isinstance(value, re.Pattern):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [pattern for member in value for pattern in _patterns_in(member)]
    return []


def _kinds_of(methods):
    """A pattern whose use was not found is taken to scan, which is the slowest."""
    return {method if method in _ANCHORED else "scan" for method in methods or ["search"]}


def _source_files():
    for folder in _SOURCE_FOLDERS:
        for path in sorted((ROOT / folder).rglob("*.py")):
            if "migrations" not in path.parts and path.name != "__main__.py":
                yield path


def _module_at(path):
    _, *parts = path.relative_to(ROOT).with_suffix("").parts
    return importlib.import_module(".".join(parts).removesuffix(".__init__"))


def _is_call_of_re(node):
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
        return False
    is_of_re = isinstance(node.func.value, ast.Name) and node.func.value.id == "re"
    return is_of_re and node.func.attr in {"compile", *_SCANNING, *_ANCHORED}


def _names_of_values(tree):
    assignments = [node for node in ast.walk(tree) if isinstance(node, ast.Assign)]
    return {node.value: ast.unparse(node.targets[0]) for node in assignments}


def _methods_by_name(trees):
    """Say which methods are called on each name, as `search` is in `_WORD.search(text)`."""
    methods = defaultdict(set)
    for tree in trees:
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and node.attr in _SCANNING | _ANCHORED:
                name = ast.unparse(node.value).rpartition(".")[2]
                methods[name].add(node.attr)
    return methods


def _evaluate(call, module):
    flags = [keyword.value for keyword in call.keywords if keyword.arg == "flags"]
    if position := _FLAGS_POSITION.get(call.func.attr):
        flags += call.args[position:]
    try:
        values = [
            eval(ast.unparse(node), vars(module), _AnyText(module))
            for node in (call.args[0], *flags)
        ]
        pattern = re.compile(*values)
    except (AttributeError, TypeError, re.error):
        return None
    return None if pattern.pattern == "word" else pattern
