"""The counts by which a team sees whether lessons help."""

from datetime import UTC, datetime

from teamlore.access.principal import Capability
from teamlore.lessons import stats
from teamlore.lessons.stats import LessonStats
from teamlore_gateway.arguments import Scoped, Since
from teamlore_gateway.call import Call
from teamlore_gateway.registry import ONLY_IN_ALL, operation

_BEFORE_ANY_RECORD = datetime(1000, 1, 1, tzinfo=UTC)


class GetLessonStats(Scoped):
    # By default, all time.
    since: Since | None = None


@operation(Capability.READ, ONLY_IN_ALL)
def get_lesson_stats(call: Call, request: GetLessonStats) -> LessonStats:
    """Count the lessons that a repo learned, how often agents were told one, the errors that came
    back, and whether a command passed after a hint. Private conversations are left out."""
    return stats.since(call.tx, call.scope_id(request), request.since or _BEFORE_ANY_RECORD)
