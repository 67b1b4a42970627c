"""A scripted model provider on loopback, which speaks a vendor's format and keeps its own bill."""

from tests.support.provider.faults import FAULTS, RandomFaults
from tests.support.provider.server import VENDORS, ScriptedProvider

__all__ = ["FAULTS", "VENDORS", "RandomFaults", "ScriptedProvider"]
