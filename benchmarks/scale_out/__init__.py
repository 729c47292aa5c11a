"""What more replicas give, and what one space costs another."""
