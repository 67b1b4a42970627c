"""Check the records of branches' work against git. Nothing here fetches, writes or locks."""
