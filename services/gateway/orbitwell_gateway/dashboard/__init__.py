"""The dashboard. Pages read through the table of requests, and their forms write through the REST routes."""
