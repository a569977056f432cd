"""Mycat's own way of routing, faults included.

A shape is parsed once into a `Reader` (builder, walk, expressions, queries, inserts, commands),
which then answers for each statement's literals (literals, branches, keys and the `_reader`s).
Only the first group imports sqlglot. Whatever was not checked against Mycat raises `UnsureError`.
"""
