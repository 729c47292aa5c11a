from orbitwell_cli.entry import main

main()
