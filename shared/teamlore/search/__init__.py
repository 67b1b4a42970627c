"""One keyword index and one vector index over everything stored.

A write goes through `index`: it cuts text into chunks, adds them to the `postings`, and asks for
their `embeddings`. A search starts in `hybrid`: it takes the scopes' `catalog`, reads the
`question`, matches it by `keyword` and by meaning (`semantic`), and leaves the rest to `ranking`.
"""
