"""What can be told about a text without a model: whether it will last, its keywords, and its feeling."""
