"""What is wrong with the models in use, found without sending a request."""

from datetime import date, timedelta

from teamlore.common.findings import Finding
from teamlore.common.money import dollars, usd
from teamlore.common.text import counted
from teamlore.db.database import Tx
from teamlore.errors import InvalidRequest
from teamlore.providers import gate, proxies
from teamlore.settings import Settings
from teamlore.spend import catalog, overruns, price_list
from teamlore.spend.catalog import Model

_NAME = "Models"
_RETIREMENT_NOTICE = timedelta(days=30)


def problems(tx: Tx, settings: Settings) -> list[Finding]:
    """List each problem with its way out. Only a model that cannot start is more than a warning."""
    try:
        catalog.check_models(settings)
    except InvalidRequest as error:
        return [Finding(_NAME, ok=False, detail=error.message, fix="Correct that setting.")]

    found = []
    for model in catalog.models_in_use(settings):
        found.append(_retirement(model, tx.now().date()))
        found.append(_failing_behind_proxy(tx, model))
    found += overrun_warnings(tx)
    # Several roles often have the same model.
    return [problem for problem in dict.fromkeys(found) if problem]


def overrun_warnings(tx: Tx) -> list[Finding]:
    return [_describe_overruns(recent) for recent in overruns.recent(tx)]


def _retirement(model: Model, today: date) -> Finding | None:
    retirement = price_list.retirement(model.name)
    if retirement is None or retirement.day > today + _RETIREMENT_NOTICE:
        return None
    verb = "ended" if retirement.day < today else "ends"
    successor = retirement.successor or "another model"
    detail = f"By litellm's list, {model.name} {verb} on {retirement.day}."
    return Finding(_NAME, ok=True, detail=detail, fix=f"Change to {successor}.")


def _failing_behind_proxy(tx: Tx, model: Model) -> Finding | None:
    if model.is_agent or not gate.is_failing(tx, model.provider):
        return None
    proxy = proxies.proxy_of(model)
    if proxy is None:
        return None
    detail = f"Requests to {model.provider} go through the proxy {proxy}, and keep failing."
    fix = "To connect directly, add the provider's host to NO_PROXY."
    return Finding(_NAME, ok=True, detail=detail, fix=fix)


def _describe_overruns(recent: overruns.Overruns) -> Finding:
    detail = (
        f"In the last {overruns.REMEMBERED_DAYS} days, {counted(recent.calls, 'call')} to "
        f"{recent.model} cost {dollars(usd(recent.total))} more than the token limits allow, "
        f"so a cap can be passed. Each call now reserves {dollars(usd(recent.allowance))} extra."
    )
    fix = "Lower TEAMLORE_MODEL_REASONING_EFFORT, or choose another model."
    return Finding(_NAME, ok=True, detail=detail, fix=fix)
