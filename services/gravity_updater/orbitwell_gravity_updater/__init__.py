"""How use moves the field."""
