"""Chat Completions and Messages, each in the words of the other. Nothing here does I/O."""
