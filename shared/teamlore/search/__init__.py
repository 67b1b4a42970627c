"""One keyword index and one vector index over everything stored."""
