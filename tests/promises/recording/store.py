"""Fill a store, and save it with what reading it gave."""

import platform
import sqlite3
import subprocess
from contextlib import closing

from sqlalchemy import text

from deploy.servers import find_program
from tests.promises import files, stores
from tests.promises.recording import contents, jobs, reads

# What only psql, or only some versions of PostgreSQL, can run.
_NOT_PORTABLE = (b"\\restrict ", b"\\unrestrict ", b"SET transaction_timeout ")


def fill(deployment):
    """Return the secrets of the store's tokens, by name."""
    deployment.start_worker()
    tokens = contents.add_tokens(deployment)
    contents.add_conversations(deployment)
    contents.add_memories(deployment)
    contents.add_sleep_cycles(deployment)
    contents.add_reviews(deployment, tokens["agent"])
    contents.add_cx_entries(deployment)
    contents.add_mirrored_notes(deployment)
    contents.add_continuity(deployment)
    contents.add_memforge_tiers(deployment)
    contents.add_workspace(deployment)
    contents.damage_and_repair_a_chain(deployment)
    contents.erase_some(deployment)
    deployment.wait_for_jobs()

    deployment.kill_worker()
    deployment.start_worker(**deployment.provider.settings)
    jobs.add_paid_and_parked(deployment)
    jobs.add_failed(deployment)
    jobs.add_abandoned(deployment)
    jobs.add_queued(deployment)
    return tokens


def save(deployment, tokens, folder):
    url = deployment.database_url
    _hide_host_name(url)
    empty = [name for name, rows in stores.rows_by_table(url).items() if not rows]
    assert not empty, f"Nothing fills {empty}."

    folder.mkdir()
    if url.startswith("sqlite"):
        files.write_packed(folder / "store.db.gz", _copy_of_sqlite(url, deployment.folder))
    else:
        files.write_packed(folder / "store.sql.gz", _dump_of_postgresql(url))
    files.write_json(folder / "tokens.json", tokens)
    files.write_json(folder / "answers.json.gz", reads.answers(deployment.call))
    files.write_json(folder / "searches.json", reads.searches(deployment.call))


def _hide_host_name(url):
    names = {"real": platform.node(), "neutral": "host"}
    with stores.transaction(url) as connection:
        connection.execute(text("UPDATE jobs SET worker = replace(worker, :real, :neutral)"), names)
        connection.execute(text("UPDATE workers SET name = replace(name, :real, :neutral)"), names)


def _copy_of_sqlite(url, scratch):
    copy = scratch / "copy.db"
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
        connection.execute("VACUUM INTO ?", [str(copy)])
    # As on a laptop. The copy does not inherit it.
    with closing(sqlite3.connect(copy)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    return copy.read_bytes()


def _dump_of_postgresql(url):
    command = [find_program("pg_dump"), "--inserts", "--no-owner", "--no-privileges", url]
    lines = subprocess.check_output(command).splitlines(keepends=True)
    return b"".join(line for line in lines if not line.startswith(_NOT_PORTABLE))
