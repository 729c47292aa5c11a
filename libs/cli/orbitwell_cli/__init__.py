"""The `orbitwell` command, and the only place where services are wired together."""
