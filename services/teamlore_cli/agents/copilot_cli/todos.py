"""Follow Copilot's to-do list. It is a table that the model changes with SQL.

The transcript has only the statements, so they are run again on a copy of the table in memory.
"""

import contextlib
import sqlite3

from teamlore.common import facts
from teamlore.common.shapes import Shape
from teamlore_cli.capture.transcripts import tools

_TABLES = """
    CREATE TABLE todos (
        id TEXT PRIMARY KEY, title, description, status DEFAULT 'pending', created_at, updated_at
    );
    CREATE TABLE todo_deps (todo_id, depends_on);
"""
# A transcript may come from anywhere, so its SQL can reach no file, and has little time and room.
_ALLOWED_ACTIONS = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_INSERT,
    sqlite3.SQLITE_UPDATE,
    sqlite3.SQLITE_DELETE,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_TRANSACTION,
    sqlite3.SQLITE_CREATE_TABLE,
    sqlite3.SQLITE_CREATE_INDEX,
)
_MAX_INSTRUCTIONS = 20_000
_MAX_VALUE_BYTES = 20_000
_MAX_TODOS = 100


class Todo(Shape):
    id: str
    title: str
    status: str


def after_statements(todos: list[Todo], statements: str) -> list[Todo]:
    """Return the list as the statements leave it."""
    with contextlib.closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.executescript(_TABLES)
        connection.executemany(
            "INSERT OR IGNORE INTO todos (id, title, status) VALUES (:id, :title, :status)",
            [todo.model_dump() for todo in todos],
        )
        _run_confined(connection, statements)
        rows = connection.execute("SELECT id, title, status FROM todos ORDER BY rowid")
        return [
            Todo(id=_brief(todo_id), title=_brief(title), status=_brief(status))
            for todo_id, title, status in rows.fetchmany(_MAX_TODOS)
        ]


def plan_fact(todos: list[Todo]) -> facts.PlanSet:
    steps = []
    for todo in todos:
        status = "completed" if todo.status == "done" else tools.step_status(todo.status)
        steps.append(facts.PlanStep(text=todo.title, status=status))
    return facts.PlanSet(steps=steps)


def _run_confined(connection: sqlite3.Connection, statements: str) -> None:
    connection.set_authorizer(_authorize)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
    # A handler that returns True interrupts the statement.
    connection.set_progress_handler(lambda: True, _MAX_INSTRUCTIONS)
    # A statement fails here if it uses one of the model's other tables. The earlier ones hold.
    with contextlib.suppress(sqlite3.Error):
        connection.executescript(statements)
    connection.set_progress_handler(None, 0)


def _authorize(action: int, *_details: str | None) -> int:
    return sqlite3.SQLITE_OK if action in _ALLOWED_ACTIONS else sqlite3.SQLITE_DENY


def _brief(value: object) -> str:
    return tools.brief(value, tools.STEP_CHARS)
