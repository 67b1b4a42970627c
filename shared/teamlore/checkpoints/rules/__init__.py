"""The distiller that needs no model.

`prose` takes a message apart. `prompts` and `replies` find what a person and the assistant said in
it. `conversation` folds that into a handoff, turn by turn, and `distiller` drafts the checkpoint.
"""
