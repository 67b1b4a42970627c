"""The parts of the gateway's replies that several commands read.

They are TypedDicts because the gateway's own models are not installed with `teamlore-client`. A
reply has more keys than are listed, and `--json` prints them all. A reply that only one module
reads is described in that module.
"""

from typing import NotRequired, TypedDict

from teamlore.common.json_types import JsonObject
from teamlore.local.freshness import Cites


class Memory(TypedDict):
    id: str
    scopeKey: str
    key: str
    title: str | None
    content: str
    category: str
    status: str
    trust: str
    author: str
    version: int
    cites: Cites | None
    readOnly: bool
    updatedAt: str


class Turn(TypedDict):
    sessionId: str
    seq: int
    role: str
    content: str
    metadata: JsonObject
    author: str
    createdAt: str


class Checkpoint(TypedDict):
    id: str
    sessionId: str
    fromSeq: int
    throughSeq: int
    provider: str
    author: str
    cites: Cites | None
    # The end of the period that it covers, as a timestamp.
    coversTo: str


class ProposedMemory(TypedDict):
    key: str
    category: str
    reason: str
    candidateType: str
    confidence: float


class Audit(TypedDict):
    decision: str
    reason: str
    provider: str


class ReviewMetadata(TypedDict):
    audit: Audit | None


class Proposal(TypedDict):
    id: str
    scopeType: str
    scopeKey: str
    author: str
    occurrences: int
    candidate: ProposedMemory
    reviewMetadata: ReviewMetadata
    createdAt: str


class Task(TypedDict):
    markdown: str
    plan: list[str]
    capsule: str
    version: int


class Snapshot(TypedDict):
    name: str
    text: str


class LoggedEvent(TypedDict):
    """An event of a repo's log."""

    seq: int
    summary: str
    hash: str


class Tally(TypedDict):
    """How often a task, path, symbol or command occurs in the log."""

    value: str
    count: int


class SignalCounts(TypedDict):
    events: int
    openRisks: int


class Signals(TypedDict):
    """A summary of a repo's log."""

    counts: SignalCounts
    openRisks: list[LoggedEvent]
    recentDecisions: list[LoggedEvent]
    latestEvent: LoggedEvent | None
    topTasks: list[Tally]
    topPaths: list[Tally]
    topSymbols: list[Tally]
    topCommands: list[Tally]


class BrokenLink(TypedDict):
    """The place where a hash chain stops verifying."""

    sessionId: str
    seq: int
    problem: str


class Repair(BrokenLink):
    """A broken link that was repaired, with who repaired it and when."""

    by: str
    at: str


class Verification(TypedDict):
    sessions: int
    events: int
    erased: int
    broken: list[BrokenLink]
    repairs: list[Repair]
    warnings: list[str]


class EmbeddingCoverage(TypedDict):
    embedded: int
    total: int


class Embeddings(TypedDict):
    enabled: bool
    model: str | None
    coverage: EmbeddingCoverage


class Spend(TypedDict):
    todayUsd: float


class LessonState(TypedDict):
    judge: str | None
    unjudgedParagraphs: int


class QueueState(TypedDict):
    name: str
    queued: int
    running: int


class Status(TypedDict):
    healthy: bool
    problems: list[str]
    version: str
    mode: str
    workers: int
    # Counts, by the status of the job.
    jobs: dict[str, int]
    queues: list[QueueState]
    oldestQueuedSeconds: float | None
    undistilledSessions: int
    embeddings: Embeddings
    distiller: str
    # An older gateway leaves it out.
    lessons: NotRequired[LessonState]
    spend: Spend


class Batch(TypedDict):
    id: str
    state: str
    reason: str | None
    reasonCode: str | None
    budgetUsd: float
    spentUsd: float
    sessions: int
    sessionsDone: int
    turns: int
    turnsDone: int
    # Counts, by the status of the job.
    jobs: dict[str, int]


class JobError(TypedDict):
    message: str


class Job(TypedDict):
    id: str
    scopeKey: str
    queue: str
    status: str
    error: JobError | None


class Conversation(TypedDict):
    sessionId: str
    shortId: str
    title: str
    author: str
    branch: str | None
    lastSeq: int
    lastEventAt: str
    # An older gateway does not send it.
    private: NotRequired[bool]
