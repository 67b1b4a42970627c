"""Import the JSON Lines that MemForge's `GET /memory/{agent}/export` gives."""

from collections.abc import Iterable

from teamlore.common.json_types import JsonObject
from teamlore_cli.importing.files import json_records
from teamlore_cli.importing.report import MEMORIES, Noun, Report, Scope
from teamlore_cli.importing.upload import Record, Upload

_GRAPH_NOUNS = {
    "entity": Noun("entity", "entities"),
    "relationship": Noun("relationship", "relationships"),
}
_LINE_TYPES = ("memory", "procedure", "reflection", *_GRAPH_NOUNS)


def is_export_line(fields: JsonObject) -> bool:
    return fields.get("type") in _LINE_TYPES


def import_export(blocks: Iterable[bytes], repo: str, *, dry_run: bool) -> Report:
    """Send the lines to the agent whose id is the repo's key. The gateway reads them."""
    report = Report("memforge", dry_run)
    upload = Upload(report)
    scope = Scope("repo", repo)
    upload.require_access(scope)

    def send(batch: list[Record]) -> None:
        lines = [record.fields for record in batch]
        result = upload.client.call("memforge_import", agent_id=repo, lines=lines, dry_run=dry_run)
        report.count(scope, MEMORIES, added=result["imported"], duplicates=result["duplicates"])
        for line_type, count in result["skipped"].items():
            _leave_out(report, line_type, count)
        for problem in result["problems"]:
            report.add_problem(batch[problem["index"]].where, problem["message"])

    upload.in_batches(json_records(blocks, report), send)
    return report


def _leave_out(report: Report, line_type: str, count: int) -> None:
    if line_type in _GRAPH_NOUNS:
        why = "The next sleep builds the graph from the memories."
        report.leave_out(_GRAPH_NOUNS[line_type], why, count)
    else:
        why = f"teamlore does not know the type {line_type!r}."
        report.leave_out(Noun("line", "lines"), why, count)
