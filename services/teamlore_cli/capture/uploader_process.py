"""The detached process that hooks hand their work to. There is one for each spool."""

import time

from teamlore_cli.capture import spool_limits
from teamlore_cli.capture.problems import logging_problems
from teamlore_cli.capture.spool import Spool

_LOCK_RETRY_SECONDS = 0.01


def main() -> None:
    spool = Spool()
    while spool.folder.exists():
        with spool.lock("uploader", wait=False) as is_the_only_uploader:
            if not is_the_only_uploader:
                if spool.has_uploader():
                    return
                # The lock was only being looked at, by a process that may start no uploader.
                time.sleep(_LOCK_RETRY_SECONDS)
                continue
            # Imported under the lock. Hooks that run at once each start this process, and only
            # one of those should pay for the import.
            from teamlore_cli.capture.uploader import Uploader

            was_emptied = Uploader(spool).run()
            spool_limits.prune(spool)
        # Check once more after releasing the lock. A hook that left a note or a request while
        # the lock was held has not started another uploader.
        has_new_requests = was_emptied and spool.waiting("outbox")
        if not spool.waiting("notes") and not has_new_requests:
            return


if __name__ == "__main__":
    with logging_problems("upload"):
        main()
