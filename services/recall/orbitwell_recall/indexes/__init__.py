"""The vector index and the text index: a port for each, with an embedded adapter and a server one."""
