"""Generate the secrets that are missing from an env file. Needs only the standard library."""

import secrets
from pathlib import Path

SECRETS = (
    "POSTGRES_PASSWORD",
    "REDIS_PASSWORD",
    "QDRANT_API_KEY",
    "TEAMLORE_ADMIN_TOKEN",
    "TEAMLORE_FLOWER_PASSWORD",
)
_SECRET_BYTES = 24


def ensure_secrets(path: Path) -> dict[str, str]:
    """Append the missing secrets to the file, and return all of them.

    Existing values never change, because a database keeps the password that it was created with.
    """
    path.touch(mode=0o600)
    text = path.read_text(encoding="utf-8-sig")
    variables = _parse(text)
    missing = [name for name in SECRETS if not variables.get(name)]
    if missing:
        with path.open("a") as file:
            if text and not text.endswith("\n"):
                file.write("\n")
            for name in missing:
                variables[name] = secrets.token_hex(_SECRET_BYTES)
                file.write(f"{name}={variables[name]}\n")
    return {name: variables[name] for name in SECRETS}


def _parse(text: str) -> dict[str, str]:
    """Read lines such as `NAME=value` and `export NAME="value"`."""
    variables = {}
    for line in text.splitlines():
        name, _, value = line.partition("=")
        name = name.strip().removeprefix("export ")
        variables[name] = value.strip(" '\"")
    return variables


if __name__ == "__main__":
    ensure_secrets(Path(".env"))
