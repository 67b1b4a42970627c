"""Transcripts that are dated as they are written, as they must be to fall into a pause."""

import json
import time
from datetime import UTC, datetime

from tests.support.transcripts import Claude, Codex

# Typed only where it must never be captured.
PLANTED = "quokkaword"


class Live:
    """Dates each record by the clock."""

    def add(self, **record):
        return super().add(**{"timestamp": datetime.now(UTC).isoformat(), **record})


class LiveClaude(Live, Claude):
    def exchange(self, text):
        return self.user(f"Ask {text}.").assistant(f"Answer {text}.")

    def fork(self, session):
        """Copy the messages under a new id, with their times, as Claude Code does."""
        fork = LiveClaude(session, self.common["cwd"])
        messages = [record for record in self.records if record["type"] != "queue-operation"]
        fork.records = [record | {"sessionId": session} for record in messages]
        fork.last_uuid = self.last_uuid
        return fork


class LiveCodex(Live, Codex):
    def exchange(self, text):
        return self.user(f"Ask {text}.").assistant(f"Answer {text}.")


def exchanges(*texts):
    return [f"{verb} {text}." for text in texts for verb in ("Ask", "Answer")]


class Clock:
    """Stands in for `time.time`, and dates a builder's records."""

    def __init__(self, monkeypatch):
        self.now = time.time() - 86_400.5
        monkeypatch.setattr(time, "time", self.tick)
        monkeypatch.setattr(Live, "add", self._adding())

    def tick(self, seconds=0.01):
        self.now += seconds
        return self.now

    def _adding(self):
        def add(builder, **record):
            timestamp = datetime.fromtimestamp(self.tick(), UTC).isoformat()
            return super(Live, builder).add(**{"timestamp": timestamp, **record})

        return add


def as_text(value):
    return json.dumps(value, default=str)
