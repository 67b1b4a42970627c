"""The names by which a lesson may call a file. Tool hooks use this, so it imports nothing."""


def names_of(path: str) -> list[str]:
    """Return `/src/app.py`, `src/app.py` and `app.py` for the path `src/app.py` in a repo.

    The first means only that file. The others mean any file whose path ends so.
    """
    parts = path.split("/")
    # `mentioned_paths` takes the `@` from the start of a name.
    ends = ["/".join(parts[start:]).removeprefix("@") for start in range(len(parts))]
    return [f"/{path}", *ends]
