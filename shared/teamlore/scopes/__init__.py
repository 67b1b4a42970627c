"""The tree of places that memory belongs to."""
