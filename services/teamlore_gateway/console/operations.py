"""The operator's page: health, queues, spend and batches."""

from datetime import timedelta

from starlette.responses import Response

from teamlore.db.base import utc_now
from teamlore_gateway.console import pictures
from teamlore_gateway.console.rendering import as_csv
from teamlore_gateway.console.visit import Visit

_COLUMNS = "createdAt scopeKey author kind model outcome inputTokens outputTokens costUsd".split()
_BATCHES_SHOWN = 5


def show(visit: Visit) -> Response:
    today = utc_now().date()
    budgets = visit.call("get_budgets")
    since = today - timedelta(days=pictures.CHART_DAYS)
    usage = visit.call("llm_usage_rollup", since=str(since))
    return visit.show(
        "operations.html",
        state=visit.call("status"),
        budgets=budgets,
        chart=pictures.spend_chart(usage["groups"], budgets["day"]["capUsd"], today),
        batches=visit.page("list_batches", _BATCHES_SHOWN),
        is_empty=not visit.call("list_scopes", limit=1),
        flower=visit.backend.database.settings.flower_url,
    )


def export(visit: Visit) -> Response:
    return as_csv("spend", _COLUMNS, visit.all_rows("list_llm_usage_events"))
