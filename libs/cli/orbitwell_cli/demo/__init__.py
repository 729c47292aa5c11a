"""An invented life, for trying Orbitwell out."""
