"""ShardingSphere's sharding algorithms."""
