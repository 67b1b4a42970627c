"""The distiller that needs no model.

`prose` splits a message into lines and sentences. `prompts` reads a person's, and `replies` the
assistant's. `cutting` makes excerpts of either, `worth` scores them, and `excerpts` keeps the best.
`conversation` applies each turn to a handoff, and `distiller` drafts the checkpoint.
"""
