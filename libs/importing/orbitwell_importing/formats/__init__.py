"""One reader for each format. A reader yields items, and knows nothing of how they reach an instance."""
