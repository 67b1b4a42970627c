"""The tables of every package, and the migrations that create them."""
