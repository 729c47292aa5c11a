"""Where the command starts. A hook runs on every prompt, so it is sent on its way before anything heavy is imported."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"] and "--help" not in sys.argv:
        from orbitwell_client.hooks.process import run

        run(sys.argv[2:])
    else:
        from orbitwell_cli import main as commands

        commands.main()
