"""Which operation answers each of MemForge's HTTP routes."""

from typing import NamedTuple


class Route(NamedTuple):
    method: str
    path: str
    operation: str


_AGENT_PATH = "/memory/{agent_id}"

ROUTES = (
    Route("GET", _AGENT_PATH + "/query", "memforge_query"),
    Route("GET", _AGENT_PATH + "/timeline", "memforge_timeline"),
    Route("GET", _AGENT_PATH + "/stats", "memforge_stats"),
    Route("GET", _AGENT_PATH + "/resume", "memforge_resume"),
    Route("GET", _AGENT_PATH + "/entities", "memforge_entities"),
    Route("GET", _AGENT_PATH + "/graph", "memforge_graph"),
    Route("GET", _AGENT_PATH + "/reflections", "memforge_reflections"),
    Route("GET", _AGENT_PATH + "/procedures", "memforge_procedures"),
    Route("GET", _AGENT_PATH + "/health", "memforge_health"),
    Route("GET", _AGENT_PATH + "/verify", "memforge_verify"),
    Route("GET", _AGENT_PATH + "/cold", "memforge_cold"),
    Route("POST", _AGENT_PATH + "/add", "memforge_add"),
    Route("POST", _AGENT_PATH + "/consolidate", "memforge_consolidate"),
    Route("POST", _AGENT_PATH + "/clear", "memforge_clear"),
    Route("POST", _AGENT_PATH + "/dedup-entities", "memforge_dedup_entities"),
    Route("POST", _AGENT_PATH + "/reflect", "memforge_reflect"),
    Route("POST", _AGENT_PATH + "/meta-reflect", "memforge_meta_reflect"),
    Route("POST", _AGENT_PATH + "/sleep", "memforge_sleep"),
    Route("POST", _AGENT_PATH + "/feedback", "memforge_feedback"),
    Route("POST", _AGENT_PATH + "/active-recall", "memforge_active_recall"),
    Route("POST", _AGENT_PATH + "/hints", "memforge_hints"),
    Route("POST", _AGENT_PATH + "/restore", "memforge_restore"),
    Route("POST", _AGENT_PATH + "/import", "memforge_import"),
    Route("GET", _AGENT_PATH + "/audit/{table}/{id}", "memforge_audit"),
    Route("GET", _AGENT_PATH + "/audit/{table}/{id}/at", "memforge_audit"),
    Route("GET", "/admin/cache/stats", "memforge_cache_stats"),
    Route("POST", "/admin/cache/clear", "memforge_cache_clear"),
)
