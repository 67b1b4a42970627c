"""The operator's page: health, queues, spend and batches."""

from datetime import timedelta

from starlette.responses import Response

from teamlore.access.principal import Capability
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
        is_empty=not visit.call("list_scopes", limit=1, countUpTo=1),
        flower=visit.backend.database.settings.flower_url,
    )


def top_up(visit: Visit) -> Response:
    """Raise a batch's cap, unless it has changed since the page showed it as `seen`."""
    visit.principal.require(Capability.OPERATOR)
    batch_id = visit.form.get("batch")
    cap = visit.call("get_batch", batchId=batch_id)["budgetUsd"]
    # Otherwise a form that is sent twice would raise the cap twice.
    if str(cap) != visit.form.get("seen"):
        return visit.done("cap_moved")
    visit.call("top_up_batch", batchId=batch_id, addUsd=visit.form.get("usd", ""))
    return visit.done("raised")


def export(visit: Visit) -> Response:
    return as_csv("spend", _COLUMNS, visit.all_rows("list_llm_usage_events"))
