"""Read Gemini CLI's transcripts: JSON Lines, or the one document that older versions wrote."""

import re
from collections.abc import Iterator

from teamlore_cli.agents.gemini_cli.messages import MessageReader
from teamlore_cli.agents.gemini_cli.prompts import text_of
from teamlore_cli.capture.transcripts.reader import LineReader, WholeFileReader
from teamlore_cli.capture.transcripts.records import Record, as_id, as_object, as_objects
from teamlore_cli.capture.transcripts.turns import Turn

_AFTER_SUMMARY = "Got it. Thanks for the additional context!"
# An object that has `messages` among its first members.
_DOCUMENT_START = re.compile(rb'[^{}]*\{[^{}]*"messages"\s*:\s*\[')


class GeminiLineReader(MessageReader, LineReader):
    """Reads a header, and then messages and the records that change them."""

    # A message waits for the next one, which may be itself again with its tool calls.
    _held_message: Record | None = None

    @staticmethod
    def recognises(record: Record) -> bool:
        return "sessionId" in record and "projectHash" in record

    def read(self, record: Record) -> Iterator[Turn]:
        if self.recognises(record):
            self.read_header(record)
        elif self.state.is_subagent:
            return
        elif "$rewindTo" in record:
            yield from self._release_message()
            if not self.state.may_roll_back:
                yield from self.rewind_to(as_id(record["$rewindTo"]))
            self.state.may_roll_back = False
        elif "$patch" in record or "messages" in as_object(record.get("$set")):
            # These only change what the model is sent from now on. One follows the last copy.
            yield from self._release_message()
            self.state.is_copying = False
            self.state.may_roll_back = False
        elif "$set" not in record:
            yield from self._hold_message(record)

    def read_end(self) -> Iterator[Turn]:
        yield from self._release_message()

    def _hold_message(self, message: Record) -> Iterator[Turn]:
        if text_of(message.get("content")) == _AFTER_SUMMARY:
            # So the held message is a compression's summary. Copies of the last messages follow.
            self.state.is_copying = True
        elif self._held_message and self._held_message.get("id") != message.get("id"):
            yield from self._release_message()
        self._held_message = message

    def _release_message(self) -> Iterator[Turn]:
        message = self._held_message
        self._held_message = None
        if message is not None:
            yield from self.read_message(message)


class GeminiDocumentReader(MessageReader, WholeFileReader):
    """Reads one JSON object with `messages`, which is rewritten as the conversation goes on."""

    @staticmethod
    def recognises(head: bytes) -> bool:
        return b'"projectHash"' in head and bool(_DOCUMENT_START.match(head))

    def read(self) -> Iterator[Turn]:
        document = self.load_document()
        if not document:
            return
        self.read_header(document)
        if self.state.is_subagent:
            return
        messages = as_objects(document.get("messages"))
        message_ids = [as_id(message.get("id")) for message in messages]

        # A rewind leaves no record: the messages are just gone.
        gone_ids = [known for known in self.state.requests_before if known not in message_ids]
        if gone_ids:
            yield from self.rewind_to(gone_ids[0])
        for message in messages[self._last_read_position(message_ids) :]:
            yield from self.read_message(message)

    def _last_read_position(self, message_ids: list[str]) -> int:
        """Return where to go on. The last message that was read may have got tool calls since."""
        read_ids = self.state.read_ids
        positions = [index for index, known in enumerate(message_ids) if known in read_ids]
        return max(positions, default=0)
