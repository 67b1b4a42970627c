"""The store's own id, which ties derived files and collections to one database."""

from sqlalchemy import select
from sqlalchemy.orm import Mapped, mapped_column

from teamlore.db.base import Base
from teamlore.db.database import Tx


class Store(Base):
    __tablename__ = "store"

    id: Mapped[str] = mapped_column(primary_key=True)


def store_id(tx: Tx) -> str:
    return tx.execute(select(Store.id)).scalar_one()
