"""Say how to get out of each storage fault."""

from pathlib import Path

from teamlore.common import storage_faults
from teamlore.common.findings import Finding
from teamlore.common.storage_faults import DISK_FULL, READ_ONLY, STORE_DAMAGED

_FOR_POSTGRESQL = {
    DISK_FULL: "Give the PostgreSQL server more disk space. Waiting jobs then go on by themselves.",
    READ_ONLY: "Point TEAMLORE_DATABASE_URL at the primary, or turn off "
    "default_transaction_read_only. Then restart the gateways and workers.",
    STORE_DAMAGED: "PostgreSQL's log names the damaged table or index. REINDEX an index, or else "
    "restore a backup. Then restart the gateways.",
}


def for_folder(name: str, code: str, folder: Path) -> Finding:
    """Report a fault of the home folder, or of the SQLite file in a folder."""
    if code == DISK_FULL:
        fix = (
            f"Free some space on the disk of {folder}, or lift its quota. If `ulimit -f` is the "
            "cause, lift that and run `teamlore stop`. What is stored is safe."
        )
    elif code == READ_ONLY:
        fix = f"Make {folder} writable, or set TEAMLORE_HOME to a writable copy of it."
    else:
        fix = (
            f"Run `teamlore stop`, and move the database's files out of {folder}: teamlore.db, "
            "and any that end in -wal or -shm. Then `teamlore import` your last export, and "
            "`teamlore ingest` your transcripts again."
        )
    return Finding(name, ok=False, detail=storage_faults.describe(code), fix=fix)


def for_postgresql(code: str) -> Finding:
    detail = storage_faults.describe(code)
    return Finding("Database", ok=False, detail=detail, fix=_FOR_POSTGRESQL[code])
