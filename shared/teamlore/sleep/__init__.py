"""Improve a scope's memory while nobody is using it."""
