"""What is particular to Mycat: its config, its releases and its own routes."""
