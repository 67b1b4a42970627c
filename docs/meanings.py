"""Look up what an operation's argument means. The texts are in meanings.toml."""

import tomllib
from functools import cache
from pathlib import Path

FILE = Path(__file__).with_name("meanings.toml")
ALL_OPERATIONS = "all"


@cache
def load() -> dict[tuple[str, str], str]:
    """Map the name of an operation, or `ALL_OPERATIONS`, and of an argument to its meaning."""
    meanings = {}
    for operations, table in tomllib.loads(FILE.read_text(encoding="utf-8")).items():
        for operation in operations.split():
            for argument, meaning in table.items():
                if (operation, argument) in meanings:
                    raise ValueError(f"{FILE.name} explains {argument} of {operation} twice.")
                meanings[operation, argument] = meaning
    return meanings


def of(operation: str, argument: str, description: str | None) -> str:
    """Prefer the meaning for this operation, then the schema's description, then the common one."""
    meanings = load()
    if (operation, argument) in meanings:
        return meanings[operation, argument]
    if description:
        return description
    return meanings.get((ALL_OPERATIONS, argument), "")
