"""From an HTTP request to a typed one, and back to a reply."""
