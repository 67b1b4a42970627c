"""Have a model write lessons from a batch of the paragraphs that the filter kept."""

from teamlore.db.database import Database
from teamlore.jobs.leases import GiveUp, Snooze
from teamlore.jobs.ledger import JobOptions
from teamlore.jobs.payloads import Judge
from teamlore.lessons import judge, judging, known, store, verdicts
from teamlore.lessons.likeness import Likeness
from teamlore.memories import store as memories
from teamlore.spend.catalog import Model, chat_model
from teamlore_workers.registry import handler, periodic
from teamlore_workers.run import Run

_MIN_BATCH_CHARS = 4_000
# A batch gets this many characters for each token that the model can read, and can write.
_CHARS_PER_INPUT_TOKEN = 1.5
_CHARS_PER_REPLY_TOKEN = 8
# A model that gives these for a batch may manage a smaller one.
_TOO_MUCH = ("request_refused", "invalid_reply", "model_refused")
_SNOOZE_SECONDS = 1
_SWEEP_SECONDS = 300


@handler(Judge)
def judge_paragraphs(run: Run, job: Judge) -> None:
    chat = run.chat("lesson", store.AUTOMATIC.name)
    batch = _next_batch(run, _batch_chars(job, chat.model)) if chat else None
    if chat is None or batch is None:
        # The model was unset, or the paragraphs were erased, after the job was submitted.
        with run.finish():
            return

    try:
        judgement = judge.PROMPT.ask(chat, batch.as_text())
    except GiveUp as failure:
        half = sum(len(paragraph.text) for paragraph in batch.paragraphs) // 2
        if failure.code in _TOO_MUCH and half >= _MIN_BATCH_CHARS:
            _go_on_with_smaller_batches(run, half, failure)
            return
        if failure.code != "model_refused":
            raise
        # Pass over these few paragraphs, or all later ones would wait behind them for good.
        run.result["skippedBecause"] = failure.message
        judgement = judge.Judgement(lessons=[])
    _store(run, job, batch, judgement)


@periodic(seconds=_SWEEP_SECONDS, at_start=True)
def judge_backlog(database: Database) -> None:
    if chat_model(database.settings, "lesson"):
        judging.schedule_backlog(database)


def _batch_chars(job: Judge, model: Model) -> int:
    chars = min(job.max_chars, model.max_reply_tokens * _CHARS_PER_REPLY_TOKEN)
    if model.max_input_tokens:
        chars = min(chars, int(model.max_input_tokens * _CHARS_PER_INPUT_TOKEN))
    return chars


def _next_batch(run: Run, max_chars: int) -> judge.Batch | None:
    scope_id = run.lease.scope_id
    batch_id = run.lease.batch_id
    with run.read() as tx:
        # The judge must read a backfill oldest first, to see what was refuted later.
        if judging.more_is_coming(tx, scope_id, batch_id):
            raise Snooze("It waits for the rest of the backfill.", _SNOOZE_SECONDS)
        paragraphs = judging.next_paragraphs(tx, scope_id, batch_id, max_chars)
        if not paragraphs:
            return None
        known_lessons = known.load(tx, scope_id)
    return judge.Batch(judge.relevant(known_lessons, paragraphs, max_chars), paragraphs)


def _store(run: Run, job: Judge, batch: judge.Batch, judgement: judge.Judgement) -> None:
    scope_id = run.lease.scope_id
    likeness = Likeness.for_settings(run.services.settings)
    with run.read() as tx:
        known_texts = known.texts_of(known.load(tx, scope_id))
    likeness.prepare([*known_texts, *map(verdicts.text_of, judgement.lessons)])

    with run.finish() as tx:
        memories.lock_scope(tx, scope_id)
        if not judging.mark_judged(tx, batch.paragraphs):
            raise Snooze("Some of its turns were erased meanwhile.", _SNOOZE_SECONDS)
        applied = verdicts.Verdicts(tx, scope_id, batch, likeness, _options(run))
        applied.apply(judgement)
        run.result |= {"paragraphs": len(batch.paragraphs), **applied.counts}
        judging.schedule(tx, scope_id, _options(run), job)


def _go_on_with_smaller_batches(run: Run, max_chars: int, failure: GiveUp) -> None:
    with run.finish() as tx:
        memories.lock_scope(tx, run.lease.scope_id)
        judging.schedule(tx, run.lease.scope_id, _options(run), Judge(max_chars=max_chars))
        run.result = {"paragraphs": 0, "halvedBecause": failure.message}


def _options(run: Run) -> JobOptions:
    return JobOptions(lane=run.lease.lane, batch_id=run.lease.batch_id)
