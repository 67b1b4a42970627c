from teamlore_cli.main import main

main()
