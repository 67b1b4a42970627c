"""One module or package for each kind of job. `registry` finds and imports them all."""
