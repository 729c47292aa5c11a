"""The `orbitwell` command."""
