"""The tables of the digests of what edits wrote."""

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.common.json_types import JsonObject
from teamlore.db.base import NEVER_REUSE_IDS, Base, SerialId


class LineEdit(Base):
    """The digests of one edit. They are no part of its turn, and so can be added to an old one."""

    __tablename__ = "line_edits"
    __table_args__ = (
        UniqueConstraint("session_id", "external_id"),
        Index(None, "scope_id", "salt"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[SerialId]
    scope_id: Mapped[int] = mapped_column(ForeignKey("scopes.id"))
    session_id: Mapped[int] = mapped_column(ForeignKey("sessions.id"))
    # The turn's id. Unlike its number, that stays the same through a correction.
    external_id: Mapped[str]
    salt: Mapped[str]
    # A `line_digests.Written`.
    written: Mapped[JsonObject]


class LinePosting(Base):
    """The index from a digest to the edits that added it. It is rebuilt from `LineEdit`."""

    __tablename__ = "line_postings"

    scope_id: Mapped[int] = mapped_column(primary_key=True)
    digest: Mapped[int] = mapped_column(primary_key=True)
    edit_id: Mapped[int] = mapped_column(ForeignKey("line_edits.id"), primary_key=True, index=True)
