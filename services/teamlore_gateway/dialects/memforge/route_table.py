"""Which operation answers each of MemForge's HTTP routes."""

from typing import NamedTuple


class Route(NamedTuple):
    method: str
    path: str
    operation: str


_AGENT = "/memory/{agent_id}"

ROUTES = (
    Route("GET", _AGENT + "/query", "memforge_query"),
    Route("GET", _AGENT + "/timeline", "memforge_timeline"),
    Route("GET", _AGENT + "/stats", "memforge_stats"),
    Route("GET", _AGENT + "/resume", "memforge_resume"),
    Route("GET", _AGENT + "/entities", "memforge_entities"),
    Route("GET", _AGENT + "/graph", "memforge_graph"),
    Route("GET", _AGENT + "/reflections", "memforge_reflections"),
    Route("GET", _AGENT + "/procedures", "memforge_procedures"),
    Route("GET", _AGENT + "/health", "memforge_health"),
    Route("GET", _AGENT + "/verify", "memforge_verify"),
    Route("GET", _AGENT + "/cold", "memforge_cold"),
    Route("POST", _AGENT + "/add", "memforge_add"),
    Route("POST", _AGENT + "/consolidate", "memforge_consolidate"),
    Route("POST", _AGENT + "/clear", "memforge_clear"),
    Route("POST", _AGENT + "/dedup-entities", "memforge_dedup_entities"),
    Route("POST", _AGENT + "/reflect", "memforge_reflect"),
    Route("POST", _AGENT + "/meta-reflect", "memforge_meta_reflect"),
    Route("POST", _AGENT + "/sleep", "memforge_sleep"),
    Route("POST", _AGENT + "/feedback", "memforge_feedback"),
    Route("POST", _AGENT + "/active-recall", "memforge_active_recall"),
    Route("POST", _AGENT + "/hints", "memforge_hints"),
    Route("POST", _AGENT + "/restore", "memforge_restore"),
    Route("GET", _AGENT + "/audit/{table}/{id}", "memforge_audit"),
    Route("GET", _AGENT + "/audit/{table}/{id}/at", "memforge_audit"),
    Route("GET", "/admin/cache/stats", "memforge_cache_stats"),
    Route("POST", "/admin/cache/clear", "memforge_cache_clear"),
)
