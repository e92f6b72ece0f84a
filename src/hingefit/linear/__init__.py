"""Gram passes, solves and inference."""
