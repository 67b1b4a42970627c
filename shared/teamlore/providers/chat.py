"""Get a chat model's reply. Replies are stored in a journal, so a retry does not pay again."""

from collections.abc import Sequence
from dataclasses import dataclass

from teamlore.common.json_types import JsonObject
from teamlore.db.database import Database, Tx
from teamlore.db.prepared import frequent_read
from teamlore.ids import canonical_json, digest
from teamlore.jobs.leases import GiveUp, Park
from teamlore.providers import agents, journal, schema_fallback, transport
from teamlore.providers.failures import ProviderFailure
from teamlore.providers.metered import MeteredCall, ProviderRequest
from teamlore.providers.transport import Message, Reply
from teamlore.spend import price_list
from teamlore.spend.budgets import Payer
from teamlore.spend.catalog import Model
from teamlore.spend.meter import Usage

# An allowance for what a provider adds to the messages: role markers and schema instructions.
FRAMING_TOKENS = 64
_TOOL_PREAMBLE_TOKENS = 512
_PROBE_MESSAGES = [{"role": "user", "content": "Say OK."}]
_PROBE_TOKENS = 16
# A provider may refuse a limit that leaves a model no room to reason.
_REASONING_PROBE_TOKENS = 256
_OVER_BUDGET_RETRY_SECONDS = 3_600


class Refused(GiveUp):
    """The provider works, but will not answer this question. Asking again would not help.

    The code is `model_refused` if it declined the content, and else `request_refused`.
    """


@dataclass(frozen=True)
class _Question:
    """A request that the journal has no reply to."""

    messages: Sequence[Message]
    max_tokens: int
    request_hash: str
    lookup: journal.Lookup


class Chat:
    """A chat model that is called on one payer's account."""

    def __init__(self, database: Database, payer: Payer, model: Model) -> None:
        self.model = model
        self.max_tokens = model.max_reply_tokens
        self._database = database
        self._payer = payer
        probe_tokens = _REASONING_PROBE_TOKENS if model.reasoning_tokens else _PROBE_TOKENS
        worst_probe = self._worst_case(_PROBE_MESSAGES, None, probe_tokens)
        probe = ProviderRequest(worst_probe, self._send_probe)
        self._call = MeteredCall(database, payer, model, probe)

    def reply(
        self, messages: Sequence[Message], response_format: JsonObject, max_tokens: int
    ) -> Reply:
        """Return the model's reply, or raise `Refused`."""
        reply = self._reply_from_journal_or_model(messages, response_format, max_tokens)
        if reply.refused:
            raise Refused(f"{self.model.name} declined to answer.", code="model_refused")
        return reply

    def forget(self, *conversations: Sequence[Message]) -> None:
        """Drop bad replies from the journal, so that a retry by hand asks again."""
        hashes = [self._request_hash(messages) for messages in conversations]
        with self._database.write() as tx:
            journal.remove(tx, hashes)

    def _reply_from_journal_or_model(
        self, messages: Sequence[Message], response_format: JsonObject, max_tokens: int
    ) -> Reply:
        request_hash = self._request_hash(messages)
        with frequent_read(self._database) as tx:
            lookup = journal.look_up(tx, self._payer.scope_id, request_hash)
        if lookup.reply is not None:
            return lookup.reply
        question = _Question(messages, max_tokens, request_hash, lookup)
        return self._ask_in_an_accepted_form(question, response_format)

    def _ask_in_an_accepted_form(self, question: _Question, response_format: JsonObject) -> Reply:
        """Ask with ever simpler schemas, since a refusal of the request may be of its schema."""
        forms = schema_fallback.forms_to_try(self.model, response_format)
        for form in forms:
            try:
                reply = self._ask(question, form.response_format)
            except ProviderFailure as failure:
                refusal = failure
                if failure.code == "model_refused":
                    break
            else:
                if form is not forms[0]:
                    schema_fallback.remember(self.model, response_format, form)
                return reply
        message = f"{self.model.name} refused the request. {refusal.message}"
        raise Refused(message, code=refusal.code)

    def _ask(self, question: _Question, response_format: JsonObject | None) -> Reply:
        """Make one metered call. Raises `ProviderFailure` if the provider refuses the request."""

        def send(allowed_tokens: int) -> tuple[Reply | None, Usage | None]:
            reply, usage = self._send(question.messages, allowed_tokens, response_format)
            # A spending cap cut the reply short. Discard it, and the job is parked below.
            if reply.cut_off and allowed_tokens < question.max_tokens:
                return None, usage
            return reply, usage

        def keep(tx: Tx, reply: Reply | None) -> None:
            if reply is not None:
                epoch = question.lookup.purge_epoch
                journal.add(tx, self._payer, question.request_hash, reply, epoch)

        worst = self._worst_case(question.messages, response_format, question.max_tokens)
        reply = self._call.make(ProviderRequest(worst, send, keep))
        if reply is None:
            raise Park(
                "A cap has too little left for a whole reply.",
                code="over_budget",
                seconds=_OVER_BUDGET_RETRY_SECONDS,
                waiting_for=question.lookup.budget_mark,
            )
        return reply

    def _send_probe(self, allowed_tokens: int) -> tuple[Reply, Usage | None]:
        return self._send(_PROBE_MESSAGES, allowed_tokens, response_format=None)

    def _send(
        self, messages: Sequence[Message], max_tokens: int, response_format: JsonObject | None
    ) -> tuple[Reply, Usage | None]:
        model = self.model
        if model.is_agent:
            return agents.chat(self._database.settings, model, messages, response_format)
        return transport.chat(model, messages, max_tokens, model.timeout_seconds, response_format)

    def _worst_case(
        self, messages: Sequence[Message], response_format: JsonObject | None, max_tokens: int
    ) -> Usage:
        """Return an upper bound on the tokens of a call.

        No tokeniser makes more tokens than bytes. litellm's own count is only an estimate.
        """
        request_bytes = len(canonical_json([messages, response_format]).encode())
        input_tokens = request_bytes + FRAMING_TOKENS + price_list.framing_tokens(self.model.name)
        # For Claude models litellm may send the schema as a tool, which adds a long preamble.
        if response_format and "claude" in self.model.name:
            input_tokens += _TOOL_PREAMBLE_TOKENS
        return Usage(input_tokens, max_tokens)

    def _request_hash(self, messages: Sequence[Message]) -> str:
        owner = (self._payer.scope_id, self._payer.session_id)
        return digest(canonical_json([self.model.name, owner, messages]))
