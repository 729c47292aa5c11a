"""Commands and queries. Each names the service that answers it and the type of its reply."""
