"""Placement functions, one a file."""
