"""Measure how much an upload would leave to be distilled, for a cost estimate."""

from dataclasses import dataclass, field

from teamlore.common import limits


@dataclass
class Workload:
    """The turns that wait to be distilled, cut into windows as the gateway will cut them."""

    turns: int = 0
    windows: int = 0
    text_bytes: int = 0
    # The size of the commit messages, which are read for lessons and never distilled.
    commit_bytes: int = 0
    # Each is a repo and a session id.
    sessions: set[tuple[str, str]] = field(default_factory=set)
    # The room in the current window.
    _events_left: int = 0
    _chars_left: int = 0

    def add(self, repo: str, session_id: str, content: str) -> None:
        """Count one more turn."""
        is_new_session = (repo, session_id) not in self.sessions
        if is_new_session or self._events_left == 0 or len(content) > self._chars_left:
            self._start_window()
        self._events_left -= 1
        self._chars_left -= len(content)

        self.sessions.add((repo, session_id))
        self.turns += 1
        # A longer turn is cut to this length before a model sees it.
        self.text_bytes += len(content[: limits.PROMPT_CHARS].encode())

    def _start_window(self) -> None:
        self.windows += 1
        self._events_left = limits.WINDOW_EVENTS
        self._chars_left = limits.WINDOW_CHARS
