"""A user's columns as numbers, cut into shards, and the passes over them."""
