"""The chat proxy: it adds memory to a request, relays the reply and records the round."""
