"""Run the program as `python -m teamlore_cli`."""

from teamlore_cli.entry import main

main()
