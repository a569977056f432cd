"""Writing for dble 3.x."""
