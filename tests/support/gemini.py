"""Build Gemini CLI transcripts."""

import hashlib
import json

from tests.support.transcripts import Builder


class Gemini(Builder):
    """Writes what Gemini CLI 0.72 does: a reply first alone, then again as its call goes on."""

    def __init__(self, session="g1", cwd="/srv/api", kind="main"):
        super().__init__()
        self.session = session
        project_hash = hashlib.sha256(str(cwd).encode()).hexdigest()
        self.records.append({"sessionId": session, "projectHash": project_hash, "kind": kind})

    @property
    def last_id(self):
        return f"{self.session}-{self.count - 1}"

    def message(self, kind, content, **fields):
        self.add(id=f"{self.session}-{self.count}", type=kind, content=content, **fields)
        return self.line({"$set": {"lastUpdated": self.records[-1]["timestamp"]}})

    def line(self, record):
        self.records.append(record)
        return self

    def user(self, *texts, shown=None):
        fields = {"displayContent": [{"text": shown}]} if shown else {}
        return self.message("user", [{"text": text} for text in texts], **fields)

    def reply(self, text):
        return self.message("gemini", text, model="gemini-2.5-pro")

    def tool(self, name, arguments, output=None, *, error=None, says="", **fields):
        reply = self.reply(says).records[-2]
        call = {"id": f"call-{self.last_id}", "name": name, "args": arguments}
        self.line(reply | {"toolCalls": [call | {"status": "scheduled"}]})

        response = {"error": error} if output is None else {"output": output}
        result = [{"functionResponse": {"id": call["id"], "name": name, "response": response}}]
        finished = call | {"status": "success", "result": result} | fields
        self.line(reply | {"toolCalls": [finished]})
        return self.message("user", result)

    def shell(self, command, report, **fields):
        return self.tool("run_shell_command", {"command": command}, report, **fields)

    def edit(self, path, **fields):
        return self.tool("replace", {"file_path": path}, "Successfully modified file", **fields)

    def document(self):
        """Return the conversation as older versions kept it: each message once, in one object."""
        header, *records = self.records
        messages = {record["id"]: record for record in records if "id" in record}
        return header | {"messages": list(messages.values())}

    def write_document(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(self.document(), indent=2))
        return path
