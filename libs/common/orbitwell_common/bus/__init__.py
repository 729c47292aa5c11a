"""Request and reply between services: the typed bus, and a transport for each topology."""
