"""Check that a proposal has the sources that its changes require."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from teamlore.common.text import one_line
from teamlore_cli.notes.folder import Folder
from teamlore_cli.notes.paths import DURABLE, Category, category_of
from teamlore_cli.notes.rejection import Rejection, summarise
from teamlore_cli.notes.requests import CONFIDENCES, SOURCE_TYPES, Operation, Proposal, Source

_FIRST_HAND_TYPES = ("file", "test", "user")
_SHOWN_REF_CHARS = 120
# A test that is named with its file, such as `tests/test_db.py::test_retry`.
_TEST_IN_A_FILE = re.compile(r"[\w.-]*/[\w./-]*\.\w+(?:$|[:#])")
# What ends the path in `app.py:12`, `README.md#setup` or `test_db.py::test_retry`.
_END_OF_PATH = re.compile("[:#]")


def check(folder: Folder, proposal: Proposal) -> None:
    """Reject a proposal whose sources are missing, second-hand, or files that do not exist."""
    violations = []
    if proposal.confidence not in CONFIDENCES:
        violations.append(f"confidence is one of {', '.join(CONFIDENCES)}.")
    for source in proposal.sources:
        violations += _source_violations(source, folder.root)
    for operation in proposal.operations:
        violations += _operation_violations(operation, proposal.sources)
    if violations:
        distinct = list(dict.fromkeys(violations))
        raise Rejection("provenance_violation", summarise(distinct), provenance_violations=distinct)


def _source_violations(source: Source, root: Path) -> Iterator[str]:
    if source.type not in SOURCE_TYPES:
        yield f"A source's type is one of {', '.join(SOURCE_TYPES)}."
    elif _names_a_file(source) and not _exists_in(root, source.ref):
        yield f"The source {one_line(source.ref, _SHOWN_REF_CHARS)!r} is no file of this repo."


def _operation_violations(operation: Operation, sources: list[Source]) -> Iterator[str]:
    if not sources and _needs_sources(operation):
        yield f"This change to {operation.path} needs sources."
    needs_first_hand = category_of(operation.path) in (Category.DECISIONS, Category.CONVENTIONS)
    if needs_first_hand and any(source.type not in _FIRST_HAND_TYPES for source in sources):
        yield f"A source for {operation.path} is a file, a test or the user."


def _needs_sources(operation: Operation) -> bool:
    category = category_of(operation.path)
    if category in (Category.DECISIONS, Category.MODULES):
        return True
    may_add_a_section = (
        operation.operation in ("create_file", "append_section") or operation.if_missing == "append"
    )
    return category in DURABLE and may_add_a_section


def _names_a_file(source: Source) -> bool:
    if source.type == "test":
        return _TEST_IN_A_FILE.match(source.ref) is not None
    return source.type == "file"


def _exists_in(root: Path, ref: str) -> bool:
    """Tell whether `ref` names a file in the repo, with or without a suffix such as `:12`."""
    path = _END_OF_PATH.split(ref)[0]
    for name in (ref, path):
        file = Path(os.path.realpath(root / name))
        if root in file.parents and os.path.lexists(file):
            return True
    return False
