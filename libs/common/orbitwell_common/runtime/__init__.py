"""What every service runs on: its store, the follower that folds the log, the fenced writer and reactors."""
