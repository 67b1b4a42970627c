"""What an import added, and what it could not carry."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from teamlore.common.json_types import JsonObject
from teamlore.common.redaction import redact
from teamlore.common.text import counted, one_line, storable

_MAX_PROBLEMS_KEPT = 1_000
_MAX_PROBLEMS_PRINTED = 20
_MAX_PROBLEM_CHARS = 300


class Scope(NamedTuple):
    """Where records go."""

    type: str
    key: str

    def as_arguments(self) -> dict[str, str]:
        return {"scope": self.type, "scopeKey": self.key}

    def __str__(self) -> str:
        return self.key if self.type == "repo" else f"the {self.type} scope {self.key}"


class Noun(NamedTuple):
    """A kind of record. The JSON report names it by its plural."""

    singular: str
    plural: str

    def with_count(self, number: int) -> str:
        return counted(number, self.singular, self.plural)


MEMORIES = Noun("memory", "memories")
TURNS = Noun("turn", "turns")
EVENTS = Noun("event", "events")
TASKS = Noun("task", "tasks")
CAPSULES = Noun("capsule", "capsules")


@dataclass
class Report:
    """Collects counts while an import runs."""

    format: str
    dry_run: bool
    added: defaultdict[Scope, Counter[Noun]] = field(default_factory=lambda: defaultdict(Counter))
    duplicates: Counter[Noun] = field(default_factory=Counter)
    # By the kind of record, and the reason.
    left_out: Counter[tuple[Noun, str]] = field(default_factory=Counter)
    # Single records that are damaged, refused, or stored with another text.
    problems: list[str] = field(default_factory=list)
    problem_count: int = 0

    def count(self, scope: Scope, noun: Noun, *, added: int, duplicates: int) -> None:
        if added:
            self.added[scope][noun] += added
        if duplicates:
            self.duplicates[noun] += duplicates

    def leave_out(self, noun: Noun, why: str, count: int = 1) -> None:
        if count:
            self.left_out[noun, why] += count

    def add_problem(self, where: str, why: str) -> None:
        self.problem_count += 1
        if len(self.problems) < _MAX_PROBLEMS_KEPT:
            # `where` may quote the source.
            problem = redact(storable(f"{where}: {why}"))
            self.problems.append(one_line(problem, _MAX_PROBLEM_CHARS))

    def as_json(self) -> JsonObject:
        return {
            "format": self.format,
            "dryRun": self.dry_run,
            "added": [
                scope.as_arguments() | _by_plural(counts) for scope, counts in self.added.items()
            ],
            "duplicates": _by_plural(self.duplicates),
            "leftOut": [
                {"what": noun.plural, "count": count, "why": why}
                for (noun, why), count in self.left_out.items()
            ],
            "problems": self.problems,
            "problemCount": self.problem_count,
        }

    def as_text(self) -> str:
        verb = "Would add" if self.dry_run else "Added"
        lines = [f"{verb} {_listed(counts)} to {scope}." for scope, counts in self.added.items()]
        if not lines:
            lines.append(f"{verb} nothing.")
        if self.duplicates:
            lines.append(f"Already here, or edited or erased since: {_listed(self.duplicates)}.")
        if self.left_out or self.problems:
            lines.append("Not carried:")
        for (noun, why), count in self.left_out.items():
            lines.append(f"  - {noun.with_count(count)}: {why}")
        lines += [f"  - {problem}" for problem in self.problems[:_MAX_PROBLEMS_PRINTED]]
        if self.problem_count > _MAX_PROBLEMS_PRINTED:
            more = self.problem_count - _MAX_PROBLEMS_PRINTED
            lines.append(f"  - {more:,} more. --json lists up to {_MAX_PROBLEMS_KEPT:,}.")
        if self.dry_run:
            lines.append("Nothing was stored. Run it again without --dry-run to import.")
        return "\n".join(lines)


def _by_plural(counts: Counter[Noun]) -> JsonObject:
    return {noun.plural: count for noun, count in counts.items()}


def _listed(counts: Counter[Noun]) -> str:
    return ", ".join(noun.with_count(count) for noun, count in counts.items())
