"""The JSON that the notes' tools and commands give.

The keys are in snake case to match agent-memory, the tool that defined this folder format.
"""

from typing import Literal, NotRequired, TypedDict

# What happens to a proposal: it is applied at once, waits for a person, or is refused.
Route = Literal["apply", "stage", "server_only"]


# Fetching.


class IncludedFile(TypedDict):
    path: str
    reason: str
    section_count: int


class OmittedFile(TypedDict):
    path: str
    reason: str


class PackMetadata(TypedDict):
    active_branch: str
    budget_used: int
    budget_remaining: int


class Pack(TypedDict):
    """The notes that an agent receives, joined into one text."""

    context: str
    included_files: list[IncludedFile]
    omitted: list[OmittedFile]
    suggested_next_queries: list[str]
    context_metadata: PackMetadata


# Proposing.


class Routing(TypedDict):
    mode: Route


class AffectedSection(TypedDict):
    file: str
    section_id: str


class Applied(TypedDict):
    status: Literal["applied"]
    files: list[str]
    routing: Routing
    applied_at: str
    affected_sections: list[AffectedSection]
    index_updated: bool
    warnings: list[str]


class AwaitingReview(TypedDict):
    status: Literal["staged"]
    staging_id: str
    files: list[str]
    routing: Routing
    staging_ttl_seconds: int
    human_approval_required: bool
    review_command: str
    message: str


class Finding(TypedDict):
    """The place of a secret or of personal data. It never holds the value."""

    type: str
    line: int
    approximate_location: str


class Drift(TypedDict):
    """A file or section that is no longer as it was when a proposal was staged."""

    path: str
    section_id: str
    policy: str
    trail: list[str]
    expected: str
    found: str


class RejectionDetails(TypedDict, total=False):
    staging_id: str
    drift: list[Drift]
    findings: list[Finding]
    violations: list[str]
    provenance_violations: list[str]


class Rejected(RejectionDetails):
    status: Literal["rejected"]
    reason: str
    message: str


# Reviewing.


class CitedSource(TypedDict):
    type: str
    ref: str


class Summary(TypedDict):
    """A staged proposal. If it is damaged, `error` is the only optional key present."""

    id: str
    intent: str
    rationale: NotRequired[str]
    sources: NotRequired[list[CitedSource]]
    age_seconds: int
    ttl_remaining_seconds: NotRequired[int]
    target_files: list[str]
    drift_detected: bool
    error: NotRequired[str]


class Preview(Summary):
    """What a staged proposal would change. It has `error` if it can no longer be applied."""

    drift: list[Drift]
    diff: str
    # The files as they would be, by path.
    contents: dict[str, str]


class Approved(Applied):
    staging_id: str
    reviewer: str


class Declined(TypedDict):
    status: Literal["rejected_by_user"]
    staging_id: str


class Rebased(TypedDict):
    status: Literal["rebased"]
    staging_id: str
    files: list[str]
    drift: list[Drift]


class NotDrifted(TypedDict):
    status: Literal["skipped_clean"]
    staging_id: str


class Swept(TypedDict):
    expired: list[str]
    dry_run: bool


# The state of the folder.


class Initialised(TypedDict):
    path: str
    created: list[str]


class SecurityStatus(TypedDict):
    last_secret_scan: Literal["passed", "failed"]
    allowlisted_regions: int
    untrusted_sources: int


class GitStatus(TypedDict):
    track_local: bool
    track_sessions: bool
    ignored_local_state: bool
    merge_driver_installed: bool


class LockStatus(TypedDict):
    held: bool
    stale_recoveries_last_24h: int


class Status(TypedDict):
    memory_version: str
    repo: str
    active_branch: str
    durable_files: int
    archive_files: int
    local_sessions: int
    local_current_files: int
    orphan_local_files: list[str]
    index_size_bytes: int
    current_size_bytes: int
    stale_notes: list[str]
    staged_updates: list[Summary]
    security: SecurityStatus
    git: GitStatus
    lock: LockStatus
    problems: list[str]


# To and from the team's memory.


class MirrorCounts(TypedDict):
    """How many sections the gateway's copy gained or changed, and how many it lost."""

    written: int
    removed: int


class Mirrored(MirrorCounts):
    commit: str


class PulledMemory(AwaitingReview):
    key: str


class RejectedMemory(Rejected):
    key: str
