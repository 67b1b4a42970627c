"""Answer a question with cited passages from a repo's history.

It starts in `answer`, which searches the `history` for `statements`. Those are cut into `passages`,
which get their `scores` by how they bear on the `topic`. `quotes` fits the best into the budget,
and writes them with their `citations`, in an `order` that has `reversals` first.
"""
