"""Send a good request to each HTTP route, and note the status of the answer."""

import httpx

_AGENT = "routes"
_SESSION = "s1"
_KEY = "retries"

# The routes that no OpenAPI document lists. A later release adds its own here.
_PLAIN_ROUTES = (
    "GET /healthz",
    "GET /readyz",
    "GET /metrics",
    "GET /openapi.json",
    "GET /export",
    "GET /health",
    "GET /api/spec.json",
    "GET /api/docs",
    "GET /admin/cache/dashboard",
    "POST /v0/dbInfo",
    "POST /v1/db_info",
    "POST /console/tickets",
)
_CONSOLE_PAGES = (
    "",
    "/briefing",
    "/graph",
    "/jobs",
    "/memories",
    "/memories.csv",
    "/memory",
    "/repos",
    "/review",
    "/session",
    "/sleep",
    "/spend.csv",
    "/timeline",
)
_CONSOLE_QUERY = {"scope": f"repo:{_AGENT}", "key": _KEY, "id": _SESSION}
_MEMFORGE_QUERY = {"q": "retries", "entity": "deliver", "t": "2999-01-01T00:00:00Z"}


def statuses(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as http:
        answers = {"POST /import": http.post("/import", content=http.get("/export").content)}
        _fill(http)
        for route in _PLAIN_ROUTES:
            method, path = route.split()
            answers[route] = http.request(method, path)
        answers |= _console(http, token)
        answers |= _memforge(http)
    return {route: {"status": answer.status_code} for route, answer in answers.items()}


def _call(http, operation, **arguments):
    return http.post(f"/v1/{operation}", json=arguments).raise_for_status().json()["result"]


def _fill(http):
    text = "Deliveries get retries with backoff."
    _call(http, "remember", scopeKey=_AGENT, key=_KEY, content=text)
    _call(http, "append_raw", scopeKey=_AGENT, sessionId=_SESSION, role="user", content=text)


def _console(http, token):
    answers = {"POST /console/enter": http.post("/console/enter", data={"token": token})}
    for page in _CONSOLE_PAGES:
        answers[f"GET /console{page}"] = http.get(f"/console{page}", params=_CONSOLE_QUERY)
    ticket = http.post("/console/tickets").json()["result"]["path"]
    answers["GET /console/enter"] = http.get(ticket)
    return answers


def _memforge(http):
    (hit,) = _call(http, "memforge_query", agent_id=_AGENT, q="retries", limit=1)
    in_path = {"agent_id": _AGENT, "table": "warm_tier", "id": hit["id"]}
    body = {
        "content": "A 429 waits for its Retry-After delay.",
        "context": "retries",
        "keywords": ["retries"],
        "retrieval_ids": [hit["retrieval_id"]],
        "outcome": "positive",
        "id": hit["id"],
    }
    answers = {}
    for template, methods in http.get("/api/spec.json").json()["paths"].items():
        path = template.format(**in_path)
        if "get" in methods:
            answers[f"GET {template}"] = http.get(path, params=_MEMFORGE_QUERY)
        if "post" in methods:
            answers[f"POST {template}"] = http.post(path, json=body)
    return answers
