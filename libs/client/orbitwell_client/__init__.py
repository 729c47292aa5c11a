"""Reaching a running Orbitwell. Imports here stay light, because prompt hooks start on every prompt."""
