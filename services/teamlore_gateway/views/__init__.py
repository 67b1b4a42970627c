"""Stored records as callers see them."""

from teamlore_gateway.views.checkpoints import (
    CheckpointView,
    HandoffFields,
    Structured,
)
from teamlore_gateway.views.memories import CandidateView, MemoryView, UnsavedUpdate, UpdateView
from teamlore_gateway.views.records import (
    JOB_OPERATIONS,
    EventView,
    InScope,
    JobView,
    Record,
    session_name,
)

__all__ = [
    "JOB_OPERATIONS",
    "CandidateView",
    "CheckpointView",
    "EventView",
    "HandoffFields",
    "InScope",
    "JobView",
    "MemoryView",
    "Record",
    "Structured",
    "UnsavedUpdate",
    "UpdateView",
    "session_name",
]
