"""The distiller that needs no model.

`prose` splits a message into lines and sentences. `prompts` reads a person's, and `replies` the
assistant's. `conversation` applies each turn to a handoff, and `distiller` drafts the checkpoint.
"""
