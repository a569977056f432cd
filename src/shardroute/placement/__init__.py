"""From keys to shards: what functions can do, Java's arithmetic and dates, and key columns."""
