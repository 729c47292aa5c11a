"""What carries over from one day and one window to the next."""
