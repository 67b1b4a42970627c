"""Answer a question with cited passages from a repo's history.

`answer` runs a search and loads the `statements` behind its hits. They are cut into `passages`,
which get their `scores`. `quotes` fits the best into the budget, and writes them out.
"""
