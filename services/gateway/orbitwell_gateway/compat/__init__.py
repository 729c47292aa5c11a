"""Routes with the names and shapes that clients of Ombre Brain expect."""
