"""What is particular to dble."""
