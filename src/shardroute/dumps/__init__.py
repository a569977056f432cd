"""Dumps to batches of rows, and rows to shards."""
