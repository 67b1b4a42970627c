"""Build transcripts in the agents' formats."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from teamlore_cli.capture.transcripts.transcript import Transcript

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "demo" / "transcripts"
_START = datetime(2026, 3, 2, 9, tzinfo=UTC)


class Builder:
    """Collects records, dated a second apart. Its methods chain."""

    def __init__(self):
        self.records = []
        self.count = 0

    def add(self, **record):
        self.count += 1
        time = (_START + timedelta(seconds=self.count)).isoformat().replace("+00:00", "Z")
        self.records.append({"timestamp": time, **record})
        return self

    def lines(self):
        return [json.dumps(record).encode() + b"\n" for record in self.records]

    def write(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join(self.lines()))
        return path


class Claude(Builder):
    """A Claude Code transcript."""

    def __init__(self, session="c1", cwd="/srv/api", branch="main"):
        super().__init__()
        self.common = {"sessionId": session, "cwd": cwd, "gitBranch": branch, "isSidechain": False}
        # The parent of the next record. Setting it to an earlier record's id rewinds.
        self.last_uuid = None

    def record(self, kind, **fields):
        uuid = f"{self.common['sessionId']}-{self.count}"
        parent = {"parentUuid": self.last_uuid}
        self.last_uuid = uuid
        return self.add(**{"type": kind, "uuid": uuid, **parent, **self.common, **fields})

    def queue(self, operation, content=None):
        fields = {} if content is None else {"content": content}
        return self.add(type="queue-operation", operation=operation, **fields)

    def user(self, content, **fields):
        return self.record("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, content, **fields):
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        message = {"id": f"msg-{self.count}", "role": "assistant", "content": blocks}
        return self.record("assistant", message=message, **fields)

    def tool(self, name, arguments, output="", *, error=False, details=None, **fields):
        call = f"toolu-{self.common['sessionId']}-{self.count}"
        self.assistant(
            [{"type": "tool_use", "id": call, "name": name, "input": arguments}], **fields
        )
        result = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": error}
        return self.user([result], toolUseResult=details, **fields)

    def bash(self, command, output="", **fields):
        return self.tool("Bash", {"command": command}, output, **fields)

    def edit(self, path, **fields):
        return self.tool("Edit", {"file_path": f"{self.common['cwd']}/{path}"}, "updated", **fields)


class Codex(Builder):
    """A Codex rollout, in its legacy or its paginated form."""

    def __init__(self, session="x1", *, paginated=False, **meta):
        super().__init__()
        self.paginated = paginated
        git = {"branch": "main", "repository_url": "git@github.com:acme/api.git"}
        self.add(
            type="session_meta", payload={"id": session, "cwd": "/srv/api", "git": git, **meta}
        )

    def event(self, kind, **payload):
        return self.add(type="event_msg", payload={"type": kind, **payload})

    def item(self, kind, **fields):
        return self.event("item_completed", item={"type": kind, **fields})

    def response(self, kind, **payload):
        return self.add(type="response_item", payload={"type": kind, **payload})

    def message(self, role, text, **fields):
        block = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
        return self.response("message", role=role, content=[block], **fields)

    def user(self, text):
        self.message("user", text)
        if self.paginated:
            return self.item("UserMessage", content=[{"type": "text", "text": text}])
        return self.event("user_message", message=text)

    def assistant(self, text, phase=None):
        if self.paginated:
            self.item("AgentMessage", content=[{"type": "Text", "text": text}], phase=phase)
        else:
            self.event("agent_message", message=text)
        return self.message("assistant", text, phase=phase)

    def call(self, name, arguments, output):
        call = f"call-{self.count}"
        self.response("function_call", name=name, arguments=json.dumps(arguments), call_id=call)
        return self.response("function_call_output", call_id=call, output=output)


def read(path, position=None):
    """Return a file's turns, and the finished reading."""
    transcript = Transcript(path, position)
    return list(transcript.turns()), transcript


def spoken(path):
    """Return the role and the content of each turn."""
    turns, _ = read(path)
    return [(turn.role, turn.content) for turn in turns]
