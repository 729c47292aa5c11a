"""Setting a provider up while the instance runs, as the dashboard does."""
