"""Budgets, and the record of every paid call."""
