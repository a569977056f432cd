"""Writing for ShardingSphere-Proxy 5.5."""
