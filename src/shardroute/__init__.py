"""Route SQL to shards offline."""
