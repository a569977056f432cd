"""SQL in Java annotations."""
