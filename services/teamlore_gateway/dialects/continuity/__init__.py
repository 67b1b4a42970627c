"""Continuity's own operations: the history of a context, and the checking of hash chains."""
