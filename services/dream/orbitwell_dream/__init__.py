"""Dreams, and the darkroom."""
