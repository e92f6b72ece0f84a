"""Regression models that people can read: least squares and MARS."""
