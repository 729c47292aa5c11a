"""What more than one service needs: events, messages, ports, the runtime, text and models."""
