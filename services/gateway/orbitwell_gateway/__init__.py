"""The gateway: all HTTP."""
