"""How recall answers each request, by who asks."""
