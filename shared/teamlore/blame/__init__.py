"""Which conversation wrote a line of code, found by the line's digest."""
