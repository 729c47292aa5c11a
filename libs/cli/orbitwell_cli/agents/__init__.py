"""Setting coding agents up to use Orbitwell, and finding out why one does not."""
