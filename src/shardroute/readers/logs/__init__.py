"""Logs of servers and proxies."""
