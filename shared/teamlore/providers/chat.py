"""One chat reply, from the journal if it was paid for before."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import delete

from teamlore.db.database import Database, Tx
from teamlore.ids import canonical_json, digest
from teamlore.jobs.leases import GiveUp, Park
from teamlore.providers import transport
from teamlore.providers.failures import ProviderFailure
from teamlore.providers.metered import MeteredCall, ProviderRequest
from teamlore.providers.models import JournalledReply
from teamlore.providers.transport import Message, Reply
from teamlore.scopes import epochs
from teamlore.spend import budgets
from teamlore.spend.budgets import Payer
from teamlore.spend.catalog import Model
from teamlore.spend.meter import Usage

# For what a provider wraps around the messages: role markers, and its own words about a schema.
FRAMING_TOKENS = 64
_TOOL_PREAMBLE_TOKENS = 512
_PROBE = [{"role": "user", "content": "Say OK."}]
_PROBE_TOKENS = 16
_RECHECK_SECONDS = 3_600

_refuses_schemas: set[tuple[str, str]] = set()


class Chat:
    def __init__(self, database: Database, payer: Payer, model: Model) -> None:
        self.model = model
        self.max_tokens = database.settings.model_max_tokens
        self._database = database
        self._payer = payer
        self._timeout = database.settings.model_timeout_seconds
        probe: ProviderRequest[object] = ProviderRequest(
            self._worst(_PROBE, None, _PROBE_TOKENS),
            lambda allowed: transport.chat(model, _PROBE, allowed, self._timeout),
        )
        self._call = MeteredCall(database, payer, model, probe)

    def reply(self, messages: Sequence[Message], response_format: Any, max_tokens: int) -> Reply:
        with self._database.read() as tx:
            if kept := tx.get(JournalledReply, self._hash(messages)):
                return Reply(kept.text, kept.cut_off)
            mark = budgets.waiting_mark(budgets.limits(tx))
            epoch = epochs.of_scope(tx, self._payer.scope_id)
        identity = self.model.provider, self.model.name
        for wanted in [None] if identity in _refuses_schemas else [response_format, None]:
            try:
                reply = self._ask(messages, wanted, max_tokens, mark, epoch)
            except ProviderFailure as failure:
                refusal = failure.message
                continue
            if wanted is None:
                _refuses_schemas.add(identity)
            return reply
        raise GiveUp(f"{self.model.name} refused the request. {refusal}", code="request_refused")

    def forget(self, *conversations: Sequence[Message]) -> None:
        """So that a retry by hand asks again, and does not replay replies that were no good."""
        hashes = [self._hash(messages) for messages in conversations]
        with self._database.write() as tx:
            tx.rows_changed(delete(JournalledReply).where(JournalledReply.request_hash.in_(hashes)))

    def _ask(
        self,
        messages: Sequence[Message],
        response_format: Any,
        max_tokens: int,
        mark: str,
        epoch: int,
    ) -> Reply:
        options = {"response_format": response_format} if response_format else {}

        def send(allowed: int) -> tuple[Reply | None, Usage | None]:
            reply, usage = transport.chat(self.model, messages, allowed, self._timeout, **options)
            # Cut off by the cap and not by its own length, it says nothing about the model.
            return None if reply.cut_off and allowed < max_tokens else reply, usage

        def keep(tx: Tx, reply: Reply | None) -> None:
            # The reply may quote what a purge has erased since it was asked for.
            if reply and epochs.is_still(tx, self._payer.scope_id, epoch):
                origin = {"scope_id": self._payer.scope_id, "session_id": self._payer.session_id}
                row = {"request_hash": self._hash(messages), **origin, **vars(reply)}
                tx.rows_changed(tx.upsert(JournalledReply).on_conflict_do_nothing(), **row)

        worst = self._worst(messages, response_format, max_tokens)
        if reply := self._call.make(ProviderRequest(worst, send, keep)):
            return reply
        raise Park(
            "A cap has too little left for a whole reply.",
            code="over_budget",
            seconds=_RECHECK_SECONDS,
            waiting_for=mark,
        )

    def _worst(self, messages: Sequence[Message], response_format: Any, max_tokens: int) -> Usage:
        """No tokeniser makes more tokens than bytes. litellm's own count is only an estimate."""
        bound = len(canonical_json([messages, response_format]).encode()) + FRAMING_TOKENS
        # For these, litellm may turn the schema into a tool, which the provider explains at length.
        if response_format and "claude" in self.model.name:
            bound += _TOOL_PREAMBLE_TOKENS
        return Usage(bound, max_tokens)

    def _hash(self, messages: Sequence[Message]) -> str:
        owner = self._payer.scope_id, self._payer.session_id
        return digest(canonical_json([self.model.name, owner, messages]))
