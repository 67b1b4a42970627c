"""What the people, a backfill and an operator do during the morning."""

import random
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from benchmarks.morning.talk import Talk
from teamlore import Client
from teamlore.common.json_types import JsonObject
from teamlore.db.database import in_batches
from teamlore.errors import TeamloreError

PEOPLE = 50
REPOS = [f"github.com/acme/repo{number}" for number in range(10)]
# It has the backfill, the sleep and the purges, and all the people but three for each other repo.
BUSY_REPO = REPOS[0]
_PEOPLE_IN_A_QUIET_REPO = 3

# Far more than anyone gets through.
_EXCHANGES_EACH = 200
_BACKFILLED_CONVERSATIONS = 12
_BACKFILLED_EXCHANGES = 40
_LEAKED_EXCHANGES = 30
_SECONDS_BETWEEN_PURGES = 6
_UPLOAD_ATTEMPTS = 5
# By session. The last is erased as a string, and the others with their sessions.
SECRETS = {"leak-a": "quokkaglyph", "leak-b": "wombatcipher", "leak-c": "numbat-runic-passkey"}


class Conversation(NamedTuple):
    repo: str
    session_id: str


@dataclass
class Record:
    """What callers saw. Threads only append to its lists."""

    seconds: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    refusals: list[tuple[str, str]] = field(default_factory=list)
    acknowledged: defaultdict[Conversation, list[str]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def call(self, client: Client, operation: str, label: str = "", **arguments: Any) -> Any:
        """Time an operation. If it is refused, note that and return None."""
        label = label or operation
        started = time.perf_counter()
        try:
            result = client.call(operation, **arguments)
        except TeamloreError as error:
            self.refusals.append((label, error.code))
            return None
        self.seconds[label].append(time.perf_counter() - started)
        return result

    def upload(
        self, client: Client, to: Conversation, turns: list[JsonObject], *, bulk: bool = False
    ) -> None:
        """Send turns until they are acknowledged, as the uploader does."""
        label = "append_events, bulk" if bulk else "append_events"
        arguments = {"scopeKey": to.repo, "sessionId": to.session_id, "events": turns, "bulk": bulk}
        for _ in range(_UPLOAD_ATTEMPTS):
            if self.call(client, "append_events", label, **arguments):
                self.acknowledged[to] += [str(turn["id"]) for turn in turns]
                return

    def refusal_counts(self) -> Counter[tuple[str, str]]:
        return Counter(self.refusals)


class Person:
    """Someone with an agent, whose calls go to either gateway."""

    def __init__(self, number: int, urls: list[str], admin: Client, talk: Talk) -> None:
        quiet_repos = REPOS[1:] * _PEOPLE_IN_A_QUIET_REPO
        repo = quiet_repos[number] if number < len(quiet_repos) else BUSY_REPO
        name = f"person{number}"
        token = admin.call(
            "create_token", name=name, capabilities=["read", "write"], scopes=[f"repo:{repo}"]
        )
        self._clients = [Client(url, token["token"]) for url in urls]
        self._conversation = Conversation(repo, f"claude_code:{name}")
        self._random = random.Random(number)
        self._turns = talk.exchanges(_EXCHANGES_EACH)
        self._query = talk.query()
        self._fact = talk.fact()

    def work(self, record: Record, pause_seconds: float, is_over: threading.Event) -> None:
        for exchange in in_batches(self._turns, 2):
            if is_over.wait(self._random.uniform(0, 2 * pause_seconds)):
                return
            record.upload(self._any_gateway(), self._conversation, exchange)
            self._do_one_more_thing(record, exchange)

    def _do_one_more_thing(self, record: Record, exchange: list[JsonObject]) -> None:
        client = self._any_gateway()
        repo, session_id = self._conversation
        roll = self._random.random()
        if roll < 0.1:
            # The first answer was lost, say.
            record.upload(client, self._conversation, exchange)
        elif roll < 0.2:
            key = f"fact-{self._random.randrange(10)}"
            record.call(client, "remember", scopeKey=repo, key=key, content=self._fact)
        elif roll < 0.45:
            record.call(client, "submit_distill_job", scopeKey=repo, sessionId=session_id)
        elif roll < 0.6:
            record.call(client, "get_briefing", scopeKey=repo)
        elif roll < 0.8:
            types = ["memory", "checkpoint", "evidence"]
            record.call(client, "search", scopeKey=repo, query=self._query, types=types)

    def _any_gateway(self) -> Client:
        return self._random.choice(self._clients)


class Operator:
    """Backfills the busy repo, has it sleep, and erases what leaked there."""

    def __init__(self, client: Client, talk: Talk, record: Record) -> None:
        self._client = client
        self._record = record
        self._history = [
            talk.exchanges(_BACKFILLED_EXCHANGES) for _ in range(_BACKFILLED_CONVERSATIONS)
        ]
        self.sleep_status = "not started"
        self.purged_turns: list[int] = []
        for session_id, secret in SECRETS.items():
            leak = {"role": "user", "content": f"Always sign in with {secret} on staging."}
            turns = [leak, *talk.exchanges(_LEAKED_EXCHANGES)]
            client.call("append_events", scopeKey=BUSY_REPO, sessionId=session_id, events=turns)
        client.call("process_due_distills", includeActive=True)

    def backfill(self, seconds: float) -> None:
        """Upload old conversations, spread over this long so that each purge meets some."""
        for number, turns in enumerate(self._history):
            conversation = Conversation(BUSY_REPO, f"codex:old{number}")
            self._record.upload(self._client, conversation, turns, bulk=True)
            time.sleep(seconds / len(self._history))

    def sleep(self) -> None:
        time.sleep(2 * _SECONDS_BETWEEN_PURGES)
        if cycle := self._record.call(self._client, "sleep", scopeKey=BUSY_REPO):
            self.sleep_status = cycle["status"]

    def purge(self) -> None:
        *whole_sessions, last_session = SECRETS
        for session_id in whole_sessions:
            self._preview_and_purge("purge_session", scopeKey=BUSY_REPO, sessionId=session_id)
        self._preview_and_purge("purge_text", leakedText=SECRETS[last_session])

    def _preview_and_purge(self, operation: str, **arguments: Any) -> None:
        time.sleep(_SECONDS_BETWEEN_PURGES)
        self._record.call(self._client, operation, f"{operation}, dry", dryRun=True, **arguments)
        if purged := self._record.call(self._client, operation, dryRun=False, **arguments):
            self.purged_turns.append(purged["events"])
