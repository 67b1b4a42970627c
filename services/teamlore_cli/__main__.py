from teamlore_cli.entry import main

main()
