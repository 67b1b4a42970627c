"""Health, queues, spend and batches."""

from datetime import timedelta

from starlette.responses import Response

from teamlore.db.base import utc_now
from teamlore_gateway.console import pictures
from teamlore_gateway.console.rendering import as_csv
from teamlore_gateway.console.visit import Visit

_COLUMNS = "createdAt scopeKey author kind model outcome inputTokens outputTokens costUsd".split()


def show(visit: Visit) -> Response:
    today, budgets = utc_now().date(), visit.call("get_budgets")
    days = visit.call("llm_usage_rollup", since=str(today - timedelta(days=pictures.DAYS)))[
        "groups"
    ]
    return visit.show(
        "overview.html",
        state=visit.call("status"),
        budgets=budgets,
        chart=pictures.spend_chart(
            {each["key"]: each["costUsd"] for each in days}, budgets["day"]["capUsd"], today
        ),
        batches=visit.page("list_batches", 5),
        is_empty=not visit.call("list_scopes", limit=1),
        flower=visit.backend.database.settings.flower_url,
    )


def export(visit: Visit) -> Response:
    return as_csv("spend", _COLUMNS, visit.every("list_llm_usage_events"))
