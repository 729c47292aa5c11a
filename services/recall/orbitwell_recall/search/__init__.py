"""From a query to ranked candidates. `steps` has the order of the work."""
