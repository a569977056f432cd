"""Whole-file work behind the commands: plain functions that return data."""
