"""Scopes: the tree of repos and projects that memory belongs to."""
