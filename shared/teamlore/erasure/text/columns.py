"""What the erasure of a string does with each column that holds text.

A test fails for a column of text or JSON that is in none of these lists.
"""

_WORDING = "title content category tags cites details"

# By table: the columns in which a marker takes the string's place.
REWRITTEN = {
    "events": "content details branch",
    "sessions": "conversation_id branch working_context",
    "checkpoints": "summary_short summary_text handoff details branch",
    "memories": f"key {_WORDING}",
    "memory_versions": f"reason {_WORDING}",
    "proposals": f"key target_key reason audit review_reason {_WORDING}",
    "paragraphs": "text context",
    "fixes": "signature error command replacement files remedies explanation",
    "file_edits": "path name branch",
    "jobs": "payload result error",
    "retrievals": "details",
    "cycles": "state skipped",
    "cycle_changes": "reason",
    "providers": "last_failure",
    "workspaces": "profile",
}

# A row with the string in one of these columns is deleted, since a marker would make no sense.
DELETED = {
    "replies": "text",
    "branch_tips": "branch",
    "entities": "key name type canonical",
    "mentions": "key",
    "relations": "source target type",
}

# These are made again from the rewritten rows.
REBUILT = {
    "chunks": "text speaker",
    "postings": "term",
}

# These hold ids, digests, the names of people and repos, or teamlore's own words.
LEFT = {
    "audit_log": "id actor action subject",
    "batches": "id key created_by",
    "checkpoints": "uuid source source_ref author provider job_id",
    "chunks": "content_hash batch_id",
    "counters": "name",
    "cycle_changes": "did",
    "cycles": "job_id plan phase",
    "embedding_progress": "model",
    "embeddings": "model content_hash",
    "erased_texts": "digest salt",
    "events": "uuid external_id kind role author salt digest hash",
    "file_edits": "author",
    "fix_lessons": "signature_digest",
    "fixes": "signature_digest author",
    "forgotten_sessions": "author external_id",
    "forgotten_turns": "author external_id",
    "hot_rows": "content_hash",
    "jobs": "id kind lane checkpoint_id batch_id submitted_by idempotency_key request_hash "
    "work_key status waiting_for worker",
    "limits": "name",
    "line_edits": "external_id salt written",
    "lineage": "derived source",
    "memories": "uuid fingerprint superseded_by role status trust author",
    "memory_versions": "proposal_uuid link status trust author",
    "open_risks": "external_id subject",
    "paragraphs": "voice",
    "proposals": "uuid status author fingerprint action source_event_ids candidate_type "
    "sensitivity recommendation reviewer",
    "provider_calls": "day provider model kind job_id batch_id author counters outcome error_code",
    "providers": "name",
    "replies": "request_hash",
    "retrievals": "outcome",
    "scope_aliases": "alias",
    "scope_moves": "old_alias new_alias",
    "scopes": "path type key owner",
    "sessions": "external_id chain_head author distill_job_id lane batch_id",
    "sightings": "source_event_ids",
    "sign_ins": "digest token_digest capabilities",
    "store": "id",
    "ticks": "duty",
    "tokens": "id name digest capabilities scopes created_by",
    "tombstones": "uuid",
    "totals": "name",
    "uses": "uuid conversation moment signature_digest",
    "workers": "name queues",
    "workspaces": "key",
}
