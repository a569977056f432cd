"""Readers that turn scripts, logs and dumps into statements."""
