"""What the reader of a Gemini CLI transcript remembers between records."""

from pydantic import Field

from teamlore_cli.capture.transcripts.state import ReaderState


class GeminiState(ReaderState):
    # The messages and tool calls that have been read, since a message is written again as it
    # changes. False marks a message that had no text yet.
    read_ids: dict[str, bool] = Field(default_factory=dict)
    # True while Gemini CLI writes earlier messages again under new ids, as after a compression.
    is_copying: bool = False

    request_count: int = 0
    # For each message of the person, how many requests came before it. A rewind names one of them.
    requests_before: dict[str, int] = Field(default_factory=dict)
    # The `text_key` of the last request.
    last_request: str = ""
    # True right after a request or a cancellation. Gemini CLI rewinds by itself then, to take out
    # a request that failed or was cut short, and the person has not withdrawn it.
    may_roll_back: bool = False
    # The `text_key` of the reason that a hook last gave for making the agent go on.
    hook_feedback: str = ""

    # The last plan that was written, redacted. The call that asks for approval names only its file.
    plan: str = ""

    def forget_work(self) -> None:
        super().forget_work()
        self.plan = ""
