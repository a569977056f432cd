"""Mycat's placement functions, one a file."""
