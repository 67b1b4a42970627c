"""Search quality and speed, on public data that you provide."""
