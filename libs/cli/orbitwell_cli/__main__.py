from orbitwell_cli.main import main

main()
