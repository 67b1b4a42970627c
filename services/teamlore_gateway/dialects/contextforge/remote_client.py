"""Turn what ContextForge's remote client sends to `/v0` into a call of one of our operations."""

from pydantic.alias_generators import to_snake
from pydantic_core import from_json

from teamlore.common.json_types import JsonObject
from teamlore.errors import InvalidRequest
from teamlore_gateway.registry import OPERATIONS

# The operations that ContextForge has too. Any other takes its arguments as it does at `/v1`.
_ITS_OPERATIONS = frozenset(
    """
    agent_closeout agent_start append_raw apply_memory_update_candidate audit_memory_candidates
    audit_memory_duplicates auto_promote_memory_candidates begin_session bootstrap_context
    cancel_job check_codex_exec correct_memory db_info deactivate_memory
    deactivate_workspace_profile distill_checkpoint distill_usage embedding_inventory
    expand_memory_cluster get_job get_memory get_runtime_settings get_session_working_context
    get_working_summary get_workspace list_checkpoints list_distill_runs list_due_consolidations
    list_due_distill_sessions list_embedding_jobs list_jobs list_llm_usage_events list_memories
    list_memory_candidates list_memory_events list_memory_update_candidates
    list_preference_occurrences list_raw_events list_workspaces llm_usage_rollup migrate_scope
    process_consolidations process_due_distills process_embedding_jobs process_jobs promote_memory
    promote_memory_candidate prune_embedding_artifacts prune_raw_events rebuild_embeddings
    reconcile_memory reject_memory_candidate reject_memory_update_candidate remember
    remove_workspace_member remove_workspace_routing_rule resolve_workspace search session_status
    skip_memory_update_candidate submit_audit_job submit_distill_job suggest_memory_promotions
    sync_resume_context upsert_session_working_context upsert_workspace_member
    upsert_workspace_profile upsert_workspace_routing_rule
    """.split()
)
# The client's methods that are not named as ContextForge's own MCP tools are.
_OPERATIONS_BY_METHOD = {
    "listWorkspaceProfiles": "list_workspaces",
    "getWorkspaceProfile": "get_workspace",
    "deleteWorkspaceProfile": "deactivate_workspace_profile",
}
# ContextForge's second names for arguments, each with the name that the operations know.
_SYNONYMS = {
    "scopeType": "scope",
    "fromScopeType": "fromScope",
    "toScopeType": "toScope",
    "primaryScopeType": "primaryScope",
    "canonicalScopeType": "canonicalScope",
    "memberName": "name",
    "trigger": "auditTrigger",
}
# The parts of a routing rule, which its command line sends as JSON in a string.
_JSON_TEXTS = {"matchJson": "match", "includeJson": "include", "excludeJson": "exclude"}
# Its command line sends `tags: []` when it is given no tag, and these then keep the tags there are.
_KEEP_TAGS = frozenset(
    {"correct_memory", "promote_memory_candidate", "apply_memory_update_candidate"}
)
# `prune_raw_events` covers every repo. The names are as `_letters_of` gives them.
_NARROW_A_PRUNING = frozenset({"scope", "scopetype", "scopekey", "repopath", "sessionid"})


def translate(method: str, sent: JsonObject) -> tuple[str, JsonObject]:
    """Return the operation's name and arguments.

    ContextForge's command line sends the default of every option with every command, and its
    server passes over those that the command does not read. So they are dropped here.
    """
    name = _OPERATIONS_BY_METHOD.get(method) or to_snake(method)
    if name not in _ITS_OPERATIONS:
        return name, sent

    fields = OPERATIONS[name].request_type.model_fields
    known = {field.alias for field in fields.values()}
    arguments = {}
    for argument, value in sent.items():
        if argument in known or _limits_a_change(name, known, argument, value):
            arguments[argument] = value
    for synonym, argument in _SYNONYMS.items():
        if argument in known and sent.get(synonym):
            arguments[argument] = sent[synonym]
    for text_name, argument in _JSON_TEXTS.items():
        if argument in known and sent.get(text_name):
            arguments[argument] = _parse(text_name, sent[text_name])
    if name in _KEEP_TAGS and arguments.get("tags") == []:
        del arguments["tags"]
    return name, arguments


def _limits_a_change(operation: str, known: set[str | None], argument: str, value: object) -> bool:
    """Say whether a call would change more than was meant if this argument were dropped.

    Such an argument is passed on, so an operation that does not know it refuses the call.
    """
    if not value or not OPERATIONS[operation].writes:
        return False
    letters = _letters_of(argument)
    if letters == "dryrun":
        return True
    if operation == "prune_raw_events" and letters in _NARROW_A_PRUNING:
        return True
    # ContextForge's client never sends a spelling such as `scope_key`, so the caller meant it.
    for name in (*known, *_SYNONYMS):
        if name and name != argument and _letters_of(name) == letters:
            return True
    return False


def _letters_of(argument: str) -> str:
    return argument.lower().replace("_", "").replace("-", "")


def _parse(name: str, text: object) -> object:
    if not isinstance(text, str):
        return text
    try:
        return from_json(text)
    except (TypeError, ValueError) as error:
        raise InvalidRequest(f"{name}: It is not JSON: {error}.") from None
