"""The operations that a client treats specially, since it cannot see the gateway's registry."""

# A client adds `cites`: the files of its checkout that the content names.
WRITE_A_MEMORY = frozenset({"remember", "promote_memory", "correct_memory"})

# A client adds `package`: that of the monorepo's folder which the call is made in.
TAKE_A_PACKAGE = frozenset({"remember", "promote_memory"})

# The MCP relay adds `branch`: the one that its checkout is on.
TAKE_A_BRANCH = frozenset(
    {
        "append_events",
        "append_raw",
        "bootstrap_context",
        "get_briefing",
        "get_task",
        "set_task",
        "sync_resume_context",
    }
)

# A client adds `timeZone`: that of its machine.
TAKE_A_TIME_ZONE = frozenset(
    {
        "blame",
        "get_briefing",
        "get_edit_context",
        "get_failure_hint",
        "get_reminders",
        "list_conversations",
        "read_on",
        "recall",
        "search",
    }
)

# The MCP relay writes their `file` from the root of its checkout.
FILTER_BY_FILE = frozenset({"list_conversations", "recall", "search"})


def is_context_matters(operation: str) -> bool:
    """Tell whether an operation is Context Matters', whose scopes and results look different."""
    return operation.startswith("cx_")
