"""What is done once for each shape. Only this half of planning uses sqlglot."""
