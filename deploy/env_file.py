"""Write the secrets that a deployment lacks to its env file. Needs only the standard library."""

import secrets
from pathlib import Path

SECRETS = (
    "POSTGRES_PASSWORD",
    "REDIS_PASSWORD",
    "QDRANT_API_KEY",
    "TEAMLORE_ADMIN_TOKEN",
    "TEAMLORE_FLOWER_PASSWORD",
)


def ensure_secrets(path: Path) -> dict[str, str]:
    """Lines that are there stay as they are: a database keeps its first password."""
    path.touch(mode=0o600)
    pairs = (line.partition("=") for line in path.read_text(encoding="utf-8-sig").splitlines())
    found = {name.strip().removeprefix("export "): value.strip(" '\"") for name, _, value in pairs}
    made = {name: secrets.token_hex(24) for name in SECRETS if not found.get(name)}
    if made:
        with path.open("a") as file:
            file.write("\n" * bool(found) + "".join(f"{k}={v}\n" for k, v in made.items()))
    return {name: (found | made)[name] for name in SECRETS}


if __name__ == "__main__":
    ensure_secrets(Path(".env"))
