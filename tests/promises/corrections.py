"""Results that a release got wrong. Correcting one breaks no promise, but each is named here."""

# ba49cde listed tasks and capsules among the memories, and an expired memory as an active one.
_TASK_CATEGORIES = ("task", "capsule")
_TASK_TITLES = ("# Active Task", "The delays are 30, 60")
_EXPIRED_TITLE = "Freeze"


def corrected(operation, answer):
    """Return what a release should have answered, as far as that can be told from its answer."""
    if operation == "list_memories":
        return [memory for memory in answer if _belongs_in_a_list(memory)]
    if operation == "cx_browse":
        # Its header counts the tasks too, so only the entries are compared.
        entries = answer["entries"]
        return {"entries": [row for row in entries if not row["title"].startswith(_TASK_TITLES)]}
    return answer


def _belongs_in_a_list(memory):
    return memory["category"] not in _TASK_CATEGORIES and memory["title"] != _EXPIRED_TITLE
