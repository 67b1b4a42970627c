"""Results that a release got wrong. Correcting one breaks no promise, but each is named here."""

import json

# ba49cde listed tasks and capsules among the memories, and an expired memory as an active one.
_TASK_CATEGORIES = ("task", "capsule")
_TASK_TITLES = ("# Active Task", "The delays are 30, 60")
_EXPIRED_TITLE = "Freeze"
# It also presented a rejected rule as a checkpoint's decision.
_REJECTED_RULE = "Always indent templates with tabs."

# ba49cde gave two kinds of caller too much. Its recorded answers are a person's, so none changes.
# 1. An agent kept `review` and `operator`, unless its token came from a saved login. What it
#    promoted was `reviewed`, and is now `asserted`. Its calls of an operator's tools are refused.
AGENT_CAPABILITIES = ["read", "write"]
# 2. A token with only `read` logged retrievals, and paid for reranking and for a query's embedding.
#    Its hits now have no retrieval, are not reranked, and are found by keywords if embedding costs.
#    Its search in the mode `semantic` is then refused.
READERS_RETRIEVAL_ID = 0
# These declared `readOnlyHint`, though they can write.
TOOLS_THAT_MAY_WRITE = ("search", "memforge_query", "memforge_active_recall")

# ba49cde gave "spent" several meanings. It is now the cost of the calls that have ended.
# 1. Under the default cap, `day.spentUsd` of `get_budgets` left batches out. They are in it now,
#    and `batchUsd` is their part. No recorded `spentUsd` is compared, as it changes with the day.
# 2. Calls in flight counted as spent in `status`, `get_budgets`, batches, the usage rollup and
#    `teamlore_spend_usd`. They are now `reservedUsd`, and their tokens are not counted yet.
#    Its stores hold one such call, of the first model in the rollup.
_CALL_IN_FLIGHT = {
    "inputTokens": 2_566,
    "outputTokens": 2_048,
    "costUsd": 0.038418,
    "assumedUsd": 0.038418,
}
# 3. The usage rollup left out other people's private and local scopes, and a token for `repo:*`
#    was told of repos only. Both now give the team's total.
# It also called a batch `finished` that is now `failed` or `incomplete`, kept a job's old `error`
# when it was queued again, and let `submit_distill_job` with `retryFailed` resume cancelled work.

# ba49cde gave results that did not depend on the facts.
# 1. `supersedesMemoryId` was null even for an entry that `cx_store` put in another's place.
# 2. `db_info` and `bootstrap_context` gave every gateway the mode `http-server` and the authority
#    `canonical`, and gave the database's name, now in `connection.server`, as the storage mode.
# 3. A dry run of `cx_import` counted every entry as skipped.
# 4. At `/v0`, `tags: []` in a correction or a promotion removed the tags, which ContextForge keeps.

# ba49cde misled a reviewer. None of this is in its recorded answers.
# 1. `list_review_queue` called a candidate a new memory though it contradicted one. It is now shown
#    as a change, which `apply_memory_update_candidate` accepts. A long turn was quoted from its
#    start, and is now quoted from near the statement.
# 2. `correct_memory` and `reconcile_memory` erased a memory's cited files.
# 3. A change that had been rejected was reported as waiting when it was asked for again. It is now
#    proposed anew.
# 4. A filter by category matched only in the same case, and `get_graph` only a whole name.

# ba49cde ignored MemForge's `namespace`, so a query in one found the rows of all. What it stored is
# in `default`. A namespace that MemForge would refuse is now refused. A `memforge_query` whose
# words occur nowhere may now find a substring, or a word one typo away.


def corrected(operation, answer):
    """Return what a release should have answered, as far as that can be told from its answer."""
    if operation == "list_memories":
        return [_without_predecessor(memory) for memory in answer if _belongs_in_a_list(memory)]
    if operation == "cx_browse":
        # Its header counts the tasks too, so only the entries are compared.
        entries = answer["entries"]
        return {"entries": [row for row in entries if not row["title"].startswith(_TASK_TITLES)]}
    if operation == "list_checkpoints":
        return [_without_rejected_rule(checkpoint) for checkpoint in answer]
    if operation == "llm_usage_rollup":
        first, *others = answer["groups"]
        groups = [_without_call_in_flight(first), *others]
        return answer | {"groups": groups, "totals": _without_call_in_flight(answer["totals"])}
    return answer


def _without_call_in_flight(sums):
    return sums | {name: round(sums[name] - part, 9) for name, part in _CALL_IN_FLIGHT.items()}


def _without_rejected_rule(checkpoint):
    if _REJECTED_RULE not in checkpoint["summaryText"]:
        return checkpoint
    marked = json.dumps(checkpoint).replace(_REJECTED_RULE, f"{_REJECTED_RULE} [since overruled]")
    corrected = json.loads(marked)
    corrected["decisions"] = []
    corrected["structured"]["decisions"] = []
    return corrected


def _without_predecessor(memory):
    return {name: value for name, value in memory.items() if name != "supersedesMemoryId"}


def _belongs_in_a_list(memory):
    return memory["category"] not in _TASK_CATEGORIES and memory["title"] != _EXPIRED_TITLE
