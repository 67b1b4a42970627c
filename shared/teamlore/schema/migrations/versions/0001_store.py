"""Scopes, evidence, checkpoints, memories, proposals, the search index and the job ledger."""

import sqlalchemy as sa
from alembic import op

from teamlore.ids import new_id

revision = "0001"
down_revision = None

_INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "batches",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("cap", _INT, nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("cancelled_at", _TIME, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_batches")),
    )
    op.create_index(op.f("ix_batches_key"), "batches", ["key"], unique=False)
    op.create_table(
        "counters",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("spent", _INT, nullable=False),
        sa.Column("reserved", _INT, nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_counters")),
    )
    op.create_table(
        "embeddings",
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("content_hash", sa.Text(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("model", "content_hash", name=op.f("pk_embeddings")),
    )
    op.create_table(
        "limits",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("amount", _INT, nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_limits")),
    )
    op.create_table(
        "postings",
        sa.Column("scope_id", _INT, nullable=False),
        sa.Column(
            "term", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("first_chunk_id", _INT, nullable=False),
        sa.Column("entries", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("scope_id", "term", "first_chunk_id", name=op.f("pk_postings")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "providers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("next_request_at", _TIME, nullable=True),
        sa.Column("blocked_until", _TIME, nullable=True),
        sa.Column("failures_in_a_row", _INT, nullable=False),
        sa.Column("last_failure", sa.Text(), nullable=True),
        sa.Column("failures_cost", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_providers")),
    )
    op.create_table(
        "scopes",
        sa.Column("id", _INT, nullable=False),
        sa.Column("parent_id", _INT, nullable=True),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=True),
        sa.Column("created_at", _TIME, nullable=False),
        sa.ForeignKeyConstraint(["parent_id"], ["scopes.id"], name=op.f("fk_scopes_parent_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_scopes")),
        sa.UniqueConstraint("path", name=op.f("uq_scopes_path")),
    )
    op.create_table(
        "store",
        sa.Column("id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_store")),
    )
    op.create_table(
        "ticks",
        sa.Column("duty", sa.Text(), nullable=False),
        sa.Column("bucket", _INT, nullable=False),
        sa.PrimaryKeyConstraint("duty", name=op.f("pk_ticks")),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("capabilities", sa.JSON(), nullable=False),
        sa.Column("scopes", sa.JSON(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("revoked_at", _TIME, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tokens")),
        sa.UniqueConstraint("digest", name=op.f("uq_tokens_digest")),
    )
    op.create_table(
        "totals",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("count", _INT, nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_totals")),
    )
    op.create_table(
        "workers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("slots", _INT, nullable=False),
        sa.Column("queues", sa.JSON(), nullable=False),
        sa.Column("expires_at", _TIME, nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_workers")),
    )
    op.create_table(
        "chunks",
        sa.Column("id", _INT, nullable=False),
        sa.Column("scope_id", _INT, nullable=False),
        sa.Column("source", _INT, nullable=False),
        sa.Column("source_id", _INT, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("content_hash", sa.Text(), nullable=False),
        sa.Column("batch_id", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["scope_id"], ["scopes.id"], name=op.f("fk_chunks_scope_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_chunks")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_chunks_scope_id_source_id"), "chunks", ["scope_id", "source", "id"], unique=False
    )
    op.create_index(
        op.f("ix_chunks_source_source_id"), "chunks", ["source", "source_id"], unique=False
    )
    op.create_table(
        "embedding_progress",
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("scope_id", _INT, nullable=False),
        sa.Column("source", _INT, nullable=False),
        sa.Column("through_chunk_id", _INT, nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id"], ["scopes.id"], name=op.f("fk_embedding_progress_scope_id")
        ),
        sa.PrimaryKeyConstraint("model", "scope_id", "source", name=op.f("pk_embedding_progress")),
    )
    op.create_table(
        "index_totals",
        sa.Column("scope_id", _INT, nullable=False),
        sa.Column("chunks", _INT, nullable=False),
        sa.Column("terms", _INT, nullable=False),
        sa.ForeignKeyConstraint(["scope_id"], ["scopes.id"], name=op.f("fk_index_totals_scope_id")),
        sa.PrimaryKeyConstraint("scope_id", name=op.f("pk_index_totals")),
    )
    op.create_table(
        "memories",
        sa.Column("id", _INT, nullable=False),
        sa.Column("uuid", sa.Text(), nullable=False),
        sa.Column("scope_id", _INT, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("version", _INT, nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("updated_at", _TIME, nullable=False),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("category", sa.Text(), nullable=False),
        sa.Column("tags", sa.JSON(), nullable=False),
        sa.Column("importance", _INT, nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("trust", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["scope_id"], ["scopes.id"], name=op.f("fk_memories_scope_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_memories")),
        sa.UniqueConstraint("scope_id", "key", name=op.f("uq_memories_scope_id_key")),
        sa.UniqueConstraint("uuid", name=op.f("uq_memories_uuid")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_memories_scope_id_fingerprint"),
        "memories",
        ["scope_id", "fingerprint"],
        unique=False,
    )
    op.create_table(
        "provider_calls",
        sa.Column("id", _INT, nullable=False),
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("expires_at", _TIME, nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("scope_id", _INT, nullable=False),
        sa.Column("session_id", _INT, nullable=True),
        sa.Column("job_id", sa.Text(), nullable=True),
        sa.Column("fence", _INT, nullable=True),
        sa.Column("batch_id", sa.Text(), nullable=True),
        sa.Column("author", sa.Text(), nullable=True),
        sa.Column("counters", sa.JSON(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("error_code", sa.Text(), nullable=True),
        sa.Column("input_tokens", _INT, nullable=False),
        sa.Column("output_tokens", _INT, nullable=False),
        sa.Column("cost", _INT, nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id"], ["scopes.id"], name=op.f("fk_provider_calls_scope_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_provider_calls")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_provider_calls_day"), "provider_calls", ["day"], unique=False)
    op.create_index(
        "ix_provider_calls_in_flight",
        "provider_calls",
        ["provider"],
        unique=False,
        sqlite_where=sa.text("outcome = 'in_flight'"),
        postgresql_where=sa.text("outcome = 'in_flight'"),
    )
    op.create_index(
        op.f("ix_provider_calls_session_id"), "provider_calls", ["session_id"], unique=False
    )
    op.create_table(
        "scope_aliases",
        sa.Column("alias", sa.Text(), nullable=False),
        sa.Column("scope_id", _INT, nullable=False),
        sa.ForeignKeyConstraint(
            ["scope_id"], ["scopes.id"], name=op.f("fk_scope_aliases_scope_id")
        ),
        sa.PrimaryKeyConstraint("alias", name=op.f("pk_scope_aliases")),
    )
    op.create_table(
        "sessions",
        sa.Column("id", _INT, nullable=False),
        sa.Column("scope_id", _INT, nullable=False),
        sa.Column("external_id", sa.Text(), nullable=False),
        sa.Column("conversation_id", sa.Text(), nullable=True),
        sa.Column("last_seq", _INT, nullable=False),
        sa.Column("chars", _INT, nullable=False),
        sa.Column("chain_head", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("branch", sa.Text(), nullable=True),
        sa.Column("last_event_at", _TIME, nullable=True),
        sa.Column("appended_at", _TIME, nullable=True),
        sa.Column("distilled_seq", _INT, nullable=False),
        sa.Column("distilled_chars", _INT, nullable=False),
        sa.Column("distilled_at", _TIME, nullable=True),
        sa.Column("flush_seq", _INT, nullable=False),
        sa.Column("distill_job_id", sa.Text(), nullable=True),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("batch_id", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["scope_id"], ["scopes.id"], name=op.f("fk_sessions_scope_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_sessions")),
        sa.UniqueConstraint(
            "scope_id", "external_id", name=op.f("uq_sessions_scope_id_external_id")
        ),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_sessions_batch_id"), "sessions", ["batch_id"], unique=False)
    op.create_index(
        op.f("ix_sessions_scope_id_last_event_at"),
        "sessions",
        ["scope_id", "last_event_at"],
        unique=False,
    )
    op.create_index(
        "ix_sessions_undistilled",
        "sessions",
        ["appended_at"],
        unique=False,
        sqlite_where=sa.text("last_seq > distilled_seq"),
        postgresql_where=sa.text("last_seq > distilled_seq"),
    )
    op.create_table(
        "branch_tips",
        sa.Column("session_id", _INT, nullable=False),
        sa.Column("branch", sa.Text(), nullable=False),
        sa.Column("scope_id", _INT, nullable=False),
        sa.Column("seq", _INT, nullable=False),
        sa.Column("at", _TIME, nullable=False),
        sa.ForeignKeyConstraint(["scope_id"], ["scopes.id"], name=op.f("fk_branch_tips_scope_id")),
        sa.ForeignKeyConstraint(
            ["session_id"], ["sessions.id"], name=op.f("fk_branch_tips_session_id")
        ),
        sa.PrimaryKeyConstraint("session_id", "branch", name=op.f("pk_branch_tips")),
    )
    op.create_index(
        op.f("ix_branch_tips_scope_id_branch_at"),
        "branch_tips",
        ["scope_id", "branch", "at"],
        unique=False,
    )
    op.create_table(
        "checkpoints",
        sa.Column("id", _INT, nullable=False),
        sa.Column("uuid", sa.Text(), nullable=False),
        sa.Column("scope_id", _INT, nullable=False),
        sa.Column("session_id", _INT, nullable=True),
        sa.Column("from_seq", _INT, nullable=False),
        sa.Column("through_seq", _INT, nullable=False),
        sa.Column("covers_from", _TIME, nullable=False),
        sa.Column("covers_to", _TIME, nullable=False),
        sa.Column("branch", sa.Text(), nullable=True),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("summary_short", sa.Text(), nullable=False),
        sa.Column("summary_text", sa.Text(), nullable=False),
        sa.Column("handoff", sa.JSON(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.ForeignKeyConstraint(["scope_id"], ["scopes.id"], name=op.f("fk_checkpoints_scope_id")),
        sa.ForeignKeyConstraint(
            ["session_id"], ["sessions.id"], name=op.f("fk_checkpoints_session_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_checkpoints")),
        sa.UniqueConstraint(
            "session_id", "from_seq", name=op.f("uq_checkpoints_session_id_from_seq")
        ),
        sa.UniqueConstraint("uuid", name=op.f("uq_checkpoints_uuid")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_checkpoints_scope_id_covers_to"),
        "checkpoints",
        ["scope_id", "covers_to"],
        unique=False,
    )
    op.create_table(
        "events",
        sa.Column("id", _INT, nullable=False),
        sa.Column("uuid", sa.Text(), nullable=False),
        sa.Column("session_id", _INT, nullable=False),
        sa.Column("seq", _INT, nullable=False),
        sa.Column("external_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("details", sa.JSON(), nullable=True),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("branch", sa.Text(), nullable=True),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("chain_version", _INT, nullable=False),
        sa.Column("salt", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], name=op.f("fk_events_session_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_events")),
        sa.UniqueConstraint(
            "session_id", "external_id", name=op.f("uq_events_session_id_external_id")
        ),
        sa.UniqueConstraint("session_id", "seq", name=op.f("uq_events_session_id_seq")),
        sa.UniqueConstraint("uuid", name=op.f("uq_events_uuid")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("scope_id", _INT, nullable=False),
        sa.Column("session_id", _INT, nullable=True),
        sa.Column("checkpoint_id", sa.Text(), nullable=True),
        sa.Column("batch_id", sa.Text(), nullable=True),
        sa.Column("payload", sa.JSON(), nullable=False),
        sa.Column("priority", _INT, nullable=False),
        sa.Column("submitted_by", sa.Text(), nullable=True),
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column("request_hash", sa.Text(), nullable=True),
        sa.Column("work_key", sa.Text(), nullable=True),
        sa.Column("joinable", sa.Boolean(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("fence", _INT, nullable=False),
        sa.Column("failures", _INT, nullable=False),
        sa.Column("max_attempts", _INT, nullable=False),
        sa.Column("run_at", _TIME, nullable=False),
        sa.Column("waiting_for", sa.Text(), nullable=True),
        sa.Column("republish_at", _TIME, nullable=True),
        sa.Column("publishes", _INT, nullable=False),
        sa.Column("worker", sa.Text(), nullable=True),
        sa.Column("lease_expires_at", _TIME, nullable=True),
        sa.Column("result", sa.JSON(), nullable=True),
        sa.Column("error", sa.JSON(), nullable=True),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("started_at", _TIME, nullable=True),
        sa.Column("finished_at", _TIME, nullable=True),
        sa.ForeignKeyConstraint(["scope_id"], ["scopes.id"], name=op.f("fk_jobs_scope_id")),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], name=op.f("fk_jobs_session_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_jobs")),
        sa.UniqueConstraint(
            "scope_id",
            "kind",
            "idempotency_key",
            name=op.f("uq_jobs_scope_id_kind_idempotency_key"),
        ),
    )
    op.create_index(op.f("ix_jobs_batch_id"), "jobs", ["batch_id"], unique=False)
    op.create_index(
        "ix_jobs_parked_for",
        "jobs",
        ["waiting_for"],
        unique=False,
        sqlite_where=sa.text("status = 'parked'"),
        postgresql_where=sa.text("status = 'parked'"),
    )
    op.create_index(
        "ix_jobs_parked_until",
        "jobs",
        ["run_at"],
        unique=False,
        sqlite_where=sa.text("status = 'parked'"),
        postgresql_where=sa.text("status = 'parked'"),
    )
    op.create_index(
        "ix_jobs_published",
        "jobs",
        ["republish_at"],
        unique=False,
        sqlite_where=sa.text("republish_at IS NOT NULL"),
        postgresql_where=sa.text("republish_at IS NOT NULL"),
    )
    op.create_index(op.f("ix_jobs_session_id"), "jobs", ["session_id"], unique=False)
    op.create_index(
        op.f("ix_jobs_status_finished_at"), "jobs", ["status", "finished_at"], unique=False
    )
    op.create_index(
        "uq_jobs_joinable",
        "jobs",
        ["work_key"],
        unique=True,
        sqlite_where=sa.text("joinable"),
        postgresql_where=sa.text("joinable"),
    )
    op.create_index(
        "uq_jobs_running",
        "jobs",
        ["work_key"],
        unique=True,
        sqlite_where=sa.text("status = 'running'"),
        postgresql_where=sa.text("status = 'running'"),
    )
    op.create_table(
        "memory_versions",
        sa.Column("memory_id", _INT, nullable=False),
        sa.Column("version", _INT, nullable=False),
        sa.Column("proposal_uuid", sa.Text(), nullable=True),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("category", sa.Text(), nullable=False),
        sa.Column("tags", sa.JSON(), nullable=False),
        sa.Column("importance", _INT, nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("trust", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["memory_id"], ["memories.id"], name=op.f("fk_memory_versions_memory_id")
        ),
        sa.PrimaryKeyConstraint("memory_id", "version", name=op.f("pk_memory_versions")),
    )
    op.create_table(
        "replies",
        sa.Column("request_hash", sa.Text(), nullable=False),
        sa.Column("scope_id", _INT, nullable=False),
        sa.Column("session_id", _INT, nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("cut_off", sa.Boolean(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.ForeignKeyConstraint(["scope_id"], ["scopes.id"], name=op.f("fk_replies_scope_id")),
        sa.ForeignKeyConstraint(
            ["session_id"], ["sessions.id"], name=op.f("fk_replies_session_id")
        ),
        sa.PrimaryKeyConstraint("request_hash", name=op.f("pk_replies")),
    )
    op.create_index(op.f("ix_replies_session_id"), "replies", ["session_id"], unique=False)
    op.create_table(
        "proposals",
        sa.Column("id", _INT, nullable=False),
        sa.Column("uuid", sa.Text(), nullable=False),
        sa.Column("scope_id", _INT, nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("category", sa.Text(), nullable=False),
        sa.Column("tags", sa.JSON(), nullable=False),
        sa.Column("importance", _INT, nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("base_version", _INT, nullable=True),
        sa.Column("session_id", _INT, nullable=True),
        sa.Column("checkpoint_id", _INT, nullable=True),
        sa.Column("position", _INT, nullable=False),
        sa.Column("source_event_ids", sa.JSON(), nullable=False),
        sa.Column("candidate_type", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("stability", sa.Double(), nullable=False),
        sa.Column("sensitivity", sa.Text(), nullable=False),
        sa.Column("recommendation", sa.Text(), nullable=False),
        sa.Column("audit", sa.JSON(), nullable=True),
        sa.Column("reviewer", sa.Text(), nullable=True),
        sa.Column("review_reason", sa.Text(), nullable=True),
        sa.Column("reviewed_at", _TIME, nullable=True),
        sa.Column("memory_id", _INT, nullable=True),
        sa.ForeignKeyConstraint(
            ["checkpoint_id"], ["checkpoints.id"], name=op.f("fk_proposals_checkpoint_id")
        ),
        sa.ForeignKeyConstraint(
            ["memory_id"], ["memories.id"], name=op.f("fk_proposals_memory_id")
        ),
        sa.ForeignKeyConstraint(["scope_id"], ["scopes.id"], name=op.f("fk_proposals_scope_id")),
        sa.ForeignKeyConstraint(
            ["session_id"], ["sessions.id"], name=op.f("fk_proposals_session_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_proposals")),
        sa.UniqueConstraint("uuid", name=op.f("uq_proposals_uuid")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_proposals_checkpoint_id"), "proposals", ["checkpoint_id"], unique=False
    )
    op.create_index(
        op.f("ix_proposals_scope_id_fingerprint"),
        "proposals",
        ["scope_id", "fingerprint"],
        unique=False,
    )
    op.create_index(
        op.f("ix_proposals_scope_id_status"), "proposals", ["scope_id", "status"], unique=False
    )
    op.create_index(op.f("ix_proposals_session_id"), "proposals", ["session_id"], unique=False)
    ready = sa.text("status = 'queued' AND republish_at IS NULL")
    op.create_index(
        "ix_jobs_ready",
        "jobs",
        ["kind", "lane", sa.text("priority DESC"), "id"],
        sqlite_where=ready,
        postgresql_where=ready,
    )
    op.bulk_insert(sa.table("store", sa.column("id")), [{"id": new_id()}])
