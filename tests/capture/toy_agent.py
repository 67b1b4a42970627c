"""An agent unlike the real ones, which `test_new_agent` loads as `teamlore_cli.agents.toy`.

It keeps hooks and MCP servers in one file, and rewrites its transcript as one JSON document.
"""

from teamlore_cli.agents.hook_protocol import text_field
from teamlore_cli.agents.spec import AgentSpec, HookEvent, HookInput, Hooks, Transcripts
from teamlore_cli.capture.transcripts.reader import WholeFileReader
from teamlore_cli.capture.transcripts.state import ReaderState
from teamlore_cli.setup import json_config


class ToyState(ReaderState):
    messages_read: int = 0


class ToyReader(WholeFileReader):
    state_type = ToyState

    @staticmethod
    def recognises(head):
        # It raises `UnicodeDecodeError` on a file that is not text.
        return '"toyChat"' in head.decode()

    def read(self):
        document = self.load_document()
        self.state.session_id = document.get("toyChat", self.state.session_id)
        for message in document.get("messages", [])[self.state.messages_read :]:
            yield from self.text_turn(message["role"], message["text"], message["id"])
            self.state.messages_read += 1


def edits():
    return [
        json_config.hooks(".toy/settings.json", AGENT, timeout=3_000),
        json_config.mcp_server(".toy/settings.json"),
    ]


def read_input(payload):
    return HookInput(
        folder=text_field(payload, "folder"),
        session_id=text_field(payload, "chat"),
        transcript_path=text_field(payload, "file"),
    )


AGENT = AgentSpec(
    id="toy",
    program="toy-agent",
    home_folder=".toy",
    repo_folder=".toy",
    edits=edits,
    advice="Wind the toy up.",
    hooks=Hooks(
        file=".toy/settings.json",
        events={
            "begin": HookEvent.SESSION_START,
            "answered": HookEvent.REPLY,
            "before-compaction": HookEvent.BEFORE_COMPACTION,
            "prompt.sent": HookEvent.PROMPT,
            "chat:end": HookEvent.SESSION_END,
            "window closed": HookEvent.SESSION_END,
        },
        read_input=read_input,
        write_reply=lambda event_name, text: {"context": text},
    ),
    transcripts=Transcripts(folders=["chats"], readers=lambda: [ToyReader]),
)
