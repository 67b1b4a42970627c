"""The graph's tables: entities, the memories that mention them, and their relations."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.db.base import NEVER_REUSE_IDS, Base, SerialId


class Entity(Base):
    """One spelling of a person, file, service or other thing that a scope's memories name."""

    __tablename__ = "entities"
    __table_args__ = (
        UniqueConstraint("scope_id", "key"),
        Index(None, "scope_id", "canonical"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[SerialId]
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    # The case-folded name.
    key: Mapped[str]
    name: Mapped[str]
    type: Mapped[str]
    # Its own key, or that of the entity it was merged into. Nothing else changes in a merge.
    canonical: Mapped[str]
    # Set when a merge of this entity is undone, so that it is never merged again.
    stays_apart: Mapped[bool]
    first_seen: Mapped[datetime]
    last_seen: Mapped[datetime]

    @property
    def is_merged(self) -> bool:
        return self.canonical != self.key


class Mention(Base):
    """A memory names the entity that has this key."""

    __tablename__ = "mentions"
    __table_args__ = (Index(None, "scope_id", "key"),)

    memory_id: Mapped[int] = mapped_column(ForeignKey("memories.id"), primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))


class Relation(Base):
    """A link between two entities, as one memory states it.

    An edge of the graph is all the valid rows with the same ends and type.
    """

    __tablename__ = "relations"
    __table_args__ = (
        UniqueConstraint("memory_id", "source", "target", "type"),
        Index(None, "scope_id", "source"),
        Index(None, "scope_id", "target"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[SerialId]
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    memory_id: Mapped[int] = mapped_column(ForeignKey("memories.id"))
    # The keys of the two entities.
    source: Mapped[str]
    target: Mapped[str]
    type: Mapped[str]
    by_model: Mapped[bool]
    weight: Mapped[float]
    valid_from: Mapped[datetime]
    # When it was last stated, or last lost weight.
    touched_at: Mapped[datetime]
    valid_until: Mapped[datetime | None]

    @hybrid_property
    def phrase(self) -> str:
        """The relation as text, such as "billing depends_on auth service"."""
        return self.source + " " + self.type + " " + self.target
