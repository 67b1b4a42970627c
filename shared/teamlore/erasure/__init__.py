"""Erase text, and everything that was made from it."""
