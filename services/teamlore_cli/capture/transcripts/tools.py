"""Reduce the arguments of tool calls to short facts. `outcomes` adds what their results say."""

import re
from pathlib import PurePosixPath, PureWindowsPath

from teamlore.common import facts
from teamlore.common.line_digests import Written
from teamlore.common.redaction import redact_edges
from teamlore.common.shell import checks_in, segments
from teamlore.common.text import ONE_LINE_READ_FACTOR, one_line, storable
from teamlore.local import erased_texts
from teamlore_cli.capture.transcripts import added_lines
from teamlore_cli.capture.transcripts.records import as_objects, as_text

STEP_CHARS = 300
_MAX_STEPS = 100
_PLAN_CHARS = 300
_PATH_CHARS = 500
_COMMAND_CHARS = 400
_EXAMINED_COMMAND_CHARS = 200_000
_SEGMENT_CHARS = 150
# A segment is one command of a line such as `a && b`. It counts as kept in a shortened line if
# this many of its first characters are.
_RECOGNISABLE_SEGMENT_CHARS = 40

_HERE_DOCUMENT = re.compile(
    r"""
    (?<!<) <<-? [ \t]*                       # `<<` or `<<-`, but not `<<<`
    ['"]? (?P<delimiter>[A-Za-z_]\w*+) ['"]?
    (?P<rest_of_line>[^\n]{0,2000}+) \n
    (?P<document>.*?)
    (?: ^[ \t]*(?P=delimiter)\b | \Z )
    """,
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
# A file's heading in the `apply_patch` format.
_PATCHED_FILE = re.compile(
    r"^\*\*\* (Add File|Update File|Delete File|Move to): (.+)$", re.MULTILINE
)
_PATCH_ACTIONS: dict[str, facts.FileAction] = {"Add File": "created", "Delete File": "deleted"}


def brief(value: object, limit: int) -> str:
    """Make one redacted line of at most `limit` characters from a value in a transcript."""
    redacted = redact_edges(storable(as_text(value)), limit * ONE_LINE_READ_FACTOR)
    return one_line(erased_texts.erase_from(redacted), limit)


def command_fact(command: str) -> facts.CommandRun:
    """Describe a shell command, without the contents of its here-documents."""
    if len(command) > _EXAMINED_COMMAND_CHARS:
        # Without its here-documents, the command's start may lie right beside this cut.
        command = redact_edges(storable(command), _EXAMINED_COMMAND_CHARS)[:_EXAMINED_COMMAND_CHARS]
    line = _as_one_line(command)
    return facts.CommandRun(command=_shorten_command(line), written=_written_by(command))


def file_fact(
    path: object, cwd: str | None, action: facts.FileAction, written: Written | None = None
) -> facts.FileChanged:
    """Describe a changed file. A path inside `cwd` becomes relative, to suit any machine."""
    shown_path = brief(path, _PATH_CHARS).replace("\\", "/")
    if cwd:
        # Windows compares paths without regard to case.
        path_type = PureWindowsPath if PureWindowsPath(cwd).drive else PurePosixPath
        file = path_type(shown_path)
        folder = cwd.replace("\\", "/")
        if file.is_relative_to(folder):
            shown_path = file.relative_to(folder).as_posix()
    return facts.FileChanged(path=shown_path, action=action, written=written)


def patch_facts(patch: str, cwd: str | None) -> list[facts.Fact]:
    """Describe each file that a patch in the `apply_patch` format changes."""
    # After the text before the first heading, each file has three parts.
    _, *parts = _PATCHED_FILE.split(patch)
    changes: list[facts.Fact] = []
    for verb, path, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        diff, _, _ = body.partition("\n*** End Patch")
        action = _PATCH_ACTIONS.get(verb, "edited")
        changes.append(file_fact(path, cwd, action, added_lines.of_diff(diff)))
    return changes


def plan_fact(entries: object, text_field: str) -> facts.PlanSet:
    """Describe a to-do list whose entries have a `status`, and their text in `text_field`."""
    steps = []
    for entry in as_objects(entries)[:_MAX_STEPS]:
        if text := as_text(entry.get(text_field)):
            status = step_status(entry.get("status"))
            steps.append(facts.PlanStep(text=brief(text, STEP_CHARS), status=status))
    return facts.PlanSet(steps=steps)


def plan_answer(plan: str, answer: str) -> facts.Answered:
    """Describe the person's answer to a plan that the agent proposed: "yes", or "no. <reason>"."""
    without_heading_marks = plan.replace("#", "")
    question = f"{facts.PLAN_QUESTION} {brief(without_heading_marks, _PLAN_CHARS)}"
    return facts.Answered(question=question, answer=answer)


def step_status(status: object) -> facts.StepStatus:
    if status in ("completed", "cancelled", "deleted"):
        return "completed"
    if status == "in_progress":
        return "in_progress"
    return "pending"


def _written_by(command: str) -> Written | None:
    """Read the here-document of a command such as `cat > app.py <<EOF`."""
    script = command.lstrip()
    first_line, _, _ = script.partition("\n")
    if not first_line.startswith("cat ") or "<<" not in first_line:
        return None
    here = _HERE_DOCUMENT.search(script)
    if here is None:
        return None
    return added_lines.of_whole_file(here["document"], is_new=">>" in first_line)


def _as_one_line(script: str) -> str:
    """Join a script's lines with `;`, without its comments and here-documents."""
    script = _HERE_DOCUMENT.sub(r"<<…\g<rest_of_line>", script)
    # A backslash at the end of a line continues it.
    script = script.replace("\\\n", " ")
    lines = [line.strip() for line in script.splitlines()]
    return "; ".join(line for line in lines if line and not line.startswith("#"))


def _shorten_command(line: str) -> str:
    start = brief(line, _COMMAND_CHARS)
    was_cut = start.endswith("…") and len(line) > _COMMAND_CHARS
    if not was_cut:
        return start

    # If the cut dropped a test, lint, build or commit, keep those parts in place of the start.
    important = {part for part in segments(line) if checks_in(part) or "git commit" in part}
    if all(part[:_RECOGNISABLE_SEGMENT_CHARS] in start for part in important):
        return start
    # A `cd` says where they ran.
    kept = [part for part in segments(line) if part in important or part.startswith("cd ")]
    summary = " && ".join(brief(part, _SEGMENT_CHARS) for part in kept)
    return brief(f"…; {summary}", _COMMAND_CHARS)
