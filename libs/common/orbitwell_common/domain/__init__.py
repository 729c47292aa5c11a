"""What the product is made of: records, kinds, ids, limits, errors and time."""
