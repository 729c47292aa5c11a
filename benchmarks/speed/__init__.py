"""Speed and memory at 30,000 and 300,000 memories, beside the floor and beside mem0."""
