"""Erase one leaked string from every table, and keep the text around it."""
