"""Typed events, the active task, and their history."""
