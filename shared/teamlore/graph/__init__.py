"""The entities that memories name, and how they relate."""
