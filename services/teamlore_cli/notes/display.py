"""Format the longer results of `teamlore notes` for the terminal."""

from teamlore.common.text import counted, duration, one_line
from teamlore_cli.notes.results import Preview, PulledMemory, RejectedMemory, Status, Summary

_SUMMARY_LINE_CHARS = 400
_SOURCE_LINE_CHARS = 200


def describe_status(status: Status) -> str:
    files = counted(status["durable_files"], "file")
    session_logs = counted(status["local_sessions"], "session log")
    lines = [
        f"{files} of lasting notes, {status['archive_files']:,} archived, and {session_logs}.",
        describe_staged(status["staged_updates"]),
    ]
    lines += [f"Its branch is gone: {path}" for path in status["orphan_local_files"]]
    lines += [f"Marked stale: {note}" for note in status["stale_notes"]]
    lines += status["problems"]
    return "\n".join(lines)


def describe_staged(summaries: list[Summary]) -> str:
    if not summaries:
        return "Nothing is staged."
    return "\n".join(_describe_summary(summary) for summary in summaries)


def describe_preview(preview: Preview, *, with_files: bool, with_diff: bool) -> str:
    lines = [_describe_summary(preview)]
    for source in preview.get("sources", []):
        lines.append(one_line(f"Source: {source['type']} {source['ref']}", _SOURCE_LINE_CHARS))
    for drift in preview["drift"]:
        lines.append(f"Changed since: {drift['path']} {drift['section_id']}")
    if with_files:
        for path, text in preview["contents"].items():
            lines += ["", f"== {path}", text]
    if with_diff:
        lines += ["", preview["diff"]]
    return "\n".join(lines)


def describe_pulled(results: list[PulledMemory | RejectedMemory]) -> str:
    if not results:
        return "The team has nothing new."
    lines = []
    for result in results:
        if result["status"] == "staged":
            lines.append(f"Staged {result['staging_id']}")
        else:
            lines.append(f"Left out {result['key']}: {result['message']}")
    return "\n".join(lines)


def _describe_summary(summary: Summary) -> str:
    """Format a proposal as its id, followed by indented details."""
    files = ", ".join(summary["target_files"])
    headline = f"{summary['intent']} on {files}, {duration(summary['age_seconds'])} old"
    if summary["drift_detected"]:
        headline += ", drifted"

    lines = [summary["id"]]
    for detail in (headline, summary.get("rationale"), summary.get("error")):
        if detail:
            lines.append(f"  {one_line(detail, _SUMMARY_LINE_CHARS)}")
    return "\n".join(lines)
