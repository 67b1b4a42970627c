"""Conversations that edit files."""


def edit_event(path, **fields):
    fact = {"type": "file", "path": path}
    return {"role": "tool", "content": f"Edited {path}", "metadata": {"fact": fact}, **fields}


def edit(lore, session, *paths, at=None, asked=None, **arguments):
    """Append an edit of each path, after the request `asked` if there is one."""
    events = [edit_event(path, createdAt=at) for path in paths]
    if asked:
        events.insert(0, {"role": "user", "content": asked, "createdAt": at})
    lore.call("append_events", sessionId=session, events=events, **arguments)
