"""Conversations in which commands fail, made of the facts that a transcript reader gives."""

from teamlore.common import facts
from teamlore_cli.capture.transcripts import outcomes, tools


def turn_of(fact):
    return {"role": "tool", "content": str(fact), "metadata": {"fact": fact.as_json()}}


def failed(command, output):
    return turn_of(outcomes.settle([tools.command_fact(command)], False, output)[0])


def passed(command):
    return turn_of(outcomes.settle([tools.command_fact(command)], True, "")[0])


def edited(path):
    return turn_of(facts.FileChanged(path=path))


def said(text):
    return {"role": "assistant", "content": text}


def asked(text):
    return {"role": "user", "content": text}


def work(lore, session, *turns, **arguments):
    """Append turns, and have them distilled and read for lessons."""
    lore.call("append_events", sessionId=session, events=list(turns), **arguments)
    lore.call("process_due_distills", includeActive=True, scopeKey=None)
    lore.drain()


def fix_by_command(lore, session, output, **arguments):
    turns = [failed("make test", output), passed("make seed"), passed("make test")]
    work(lore, session, *turns, **arguments)
