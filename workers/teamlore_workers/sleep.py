"""The earlier place of `handlers.sleep`."""

from teamlore_workers.handlers.sleep import sleep as sleep
