"""The tables of the keyword index and of the vectors."""

from datetime import datetime
from enum import IntEnum, IntFlag
from typing import NamedTuple

from sqlalchemy import ForeignKey, Index, Text
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.db.base import NEVER_REUSE_IDS, Base, SerialId


class Source(IntEnum):
    """The kind of row that a chunk comes from, in embedding order. The numbers are stored."""

    MEMORY = 1
    CHECKPOINT = 2
    CANDIDATE = 3
    EVIDENCE = 4
    # Never a search result. It is indexed to recognise a rejected fact that is proposed again.
    REJECTED = 5


class Stream(NamedTuple):
    """The chunks of one source in one scope. They are embedded in the order of their ids."""

    scope_id: int
    source: Source


class Standing(IntEnum):
    """Who is behind a text, and how far it has been checked. The numbers are stored."""

    PERSON = 0
    ASSISTANT = 1
    TOOL = 2
    PROPOSED = 3
    DERIVED = 4
    ASSERTED = 5
    REVIEWED = 6


class Trait(IntFlag):
    """Features of a text that ranking uses. The numbers are stored."""

    ASKS = 1
    TELLS_TIME = 2


class IndexTotals(Base):
    """A scope's corpus size. Writers lock it before taking chunk ids, so ids commit in order."""

    __tablename__ = "index_totals"

    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"), primary_key=True)
    chunks: Mapped[int]
    terms: Mapped[int]
    # How many chunks were ever removed. With `chunks`, it tells a reader what has changed.
    removals: Mapped[int] = mapped_column(server_default="0")
    # Both advance with each transaction that changes the index, or takes the scope's lock.
    revision: Mapped[int] = mapped_column(server_default="0")
    changed_at: Mapped[datetime | None]


class Chunk(Base):
    """A piece of text small enough to embed. It never changes. Its Qdrant point has the same id."""

    __tablename__ = "chunks"
    __table_args__ = (
        Index(None, "scope_id", "source", "id"),
        Index(None, "source", "source_id"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[SerialId]
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    # A `Source`, and the id of the row in its table.
    source: Mapped[int]
    source_id: Mapped[int]
    text: Mapped[str]
    content_hash: Mapped[str]
    # The batch that pays for its vector.
    batch_id: Mapped[str | None]
    # What ranking needs to know beside the words, so that it reads no other table.
    session_id: Mapped[int | None]
    speaker: Mapped[str] = mapped_column(server_default="")
    unix_time: Mapped[int] = mapped_column(server_default="0")
    standing: Mapped[int] = mapped_column(server_default="0")
    importance: Mapped[int] = mapped_column(server_default="0")
    traits: Mapped[int] = mapped_column(server_default="0")
    term_count: Mapped[int] = mapped_column(server_default="0")


class Posting(Base):
    """Some of the chunks that hold a term, packed. `postings.py` describes the format."""

    __tablename__ = "postings"
    __table_args__ = ({"sqlite_with_rowid": False},)

    scope_id: Mapped[int] = mapped_column(primary_key=True)
    # Byte order, so that a prefix is a range on both databases.
    term: Mapped[str] = mapped_column(
        Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True
    )
    # The entries' chunk ids are at least this, and below the next row's `first_chunk_id`.
    first_chunk_id: Mapped[int] = mapped_column(primary_key=True)
    entries: Mapped[bytes]


class Embedding(Base):
    """The vector of a text. It is kept in SQL, so that rebuilding Qdrant embeds nothing again."""

    __tablename__ = "embeddings"

    model: Mapped[str] = mapped_column(primary_key=True)
    content_hash: Mapped[str] = mapped_column(primary_key=True)
    # Little-endian float32.
    vector: Mapped[bytes]


class EmbeddingProgress(Base):
    """Each chunk of this scope and source up to `through_chunk_id` has a vector of this model."""

    __tablename__ = "embedding_progress"

    model: Mapped[str] = mapped_column(primary_key=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"), primary_key=True)
    source: Mapped[int] = mapped_column(primary_key=True)
    through_chunk_id: Mapped[int]
