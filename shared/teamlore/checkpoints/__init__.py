"""Immutable summaries of a range of evidence."""
