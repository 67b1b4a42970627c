"""Share the workers' slots among the bulk queues, so that a backfill never starves live work."""

from collections import Counter
from collections.abc import Sequence

from teamlore.jobs import presence
from teamlore.jobs.kinds import Queue
from teamlore.jobs.models import Lane, WorkerPresence


def share_bulk_slots(
    waiting: dict[Queue, int],
    in_flight: Counter[Queue],
    just_finished: Counter[Queue],
    workers: Sequence[WorkerPresence],
) -> Counter[Queue]:
    """Work out how many more jobs each bulk queue may publish.

    `waiting` counts the jobs that are due, and `in_flight` those that are published or running.
    `just_finished` counts those that both started and succeeded in the last fraction of a second.

    Bulk work gets every slot but one, which stays free for live work. A queue may also publish
    one extra job for each that just finished, since jobs that are so short delay nobody.
    """
    shares: Counter[Queue] = Counter()

    def load(queue: Queue) -> int:
        """Count the slots that the queue takes. It is negative while extra jobs are allowed."""
        return in_flight[queue] + shares[queue] - just_finished[queue]

    def has_room(queue: Queue) -> bool:
        if load(queue) < 0:
            return True
        its_workers = [worker for worker in workers if queue.name in worker.queues]
        served_queues = presence.queues_served_by(its_workers)
        bulk_queues = [other for other in served_queues if other.lane == Lane.BULK]
        slots_taken = sum(max(load(other), 0) for other in bulk_queues)
        return slots_taken < _slots_for_bulk_work(its_workers, served_queues)

    open_queues = list(waiting)
    while open_queues:
        # The emptiest queue goes first, so that no kind of bulk work starves another.
        queue = min(open_queues, key=load)
        if shares[queue] < waiting[queue] and has_room(queue):
            shares[queue] += 1
        else:
            open_queues.remove(queue)
    return shares


def _slots_for_bulk_work(workers: Sequence[WorkerPresence], served: Sequence[Queue]) -> int:
    slots = sum(worker.slots for worker in workers)
    serves_live_work = any(queue.lane == Lane.LIVE for queue in served)
    # A single slot cannot be kept free, or bulk work would never run.
    if serves_live_work and slots > 1:
        return slots - 1
    return slots
