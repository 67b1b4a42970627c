"""Build a conversation's turns, as the distiller reads them and as a client sends them."""

from datetime import UTC, datetime, timedelta

from teamlore.common.facts import CommandRun, Committed, FileChanged
from teamlore.evidence.models import Event


def user(text, **details):
    return {"role": "user", "content": text, "details": details}


def assistant(text, **details):
    return {"role": "assistant", "content": text, "details": details}


def tool(fact, **details):
    return {"role": "tool", "content": str(fact), "details": {"fact": fact.as_json(), **details}}


def ran(command, outcome, **details):
    return tool(CommandRun(command=command, outcome=outcome), **details)


def edited(path):
    return tool(FileChanged(path=path))


def committed(subject, commit_id="1a2b3c4"):
    return tool(Committed(hash=commit_id, subject=subject))


def events(*turns):
    return [Event(seq=seq, **turn) for seq, turn in enumerate(turns, 1)]


def record(lore, *turns, session="s1", hours_ago=1, **arguments):
    """Store and distill the turns."""
    at = (datetime.now(UTC) - timedelta(hours=hours_ago)).isoformat()
    sent = [
        {
            "role": turn["role"],
            "content": turn["content"],
            "metadata": turn["details"],
            "createdAt": at,
        }
        for turn in turns
    ]
    lore.call("append_events", sessionId=session, events=sent, **arguments)
    lore.call("process_due_distills", includeActive=True)
    lore.drain()


def section(briefing, title):
    """Return the text of a briefing's section, or "" if it has none of that title."""
    _, _, rest = briefing.partition(f"## {title}\n")
    return rest.partition("\n\n")[0]
