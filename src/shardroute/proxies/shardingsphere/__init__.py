"""What is particular to ShardingSphere."""
