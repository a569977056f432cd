"""Sizes past which input is refused. Each is far above real use."""

from typing import Final

STATEMENT_CHARACTERS: Final = 128 * 1024 * 1024
# What is left of a statement without its literals, lists and rows: the part that sqlglot parses.
SHAPE_CHARACTERS: Final = 1024 * 1024
NESTING_DEPTH: Final = 200
TABLES_IN_STATEMENT: Final = 2_000
TABLES_IN_JOIN: Final = 100  # MySQL stops at 61
# Names that one list in a config, such as `dn$0-99`, may expand to.
LIST_NAMES: Final = 100_000
CONFIG_FILE_BYTES: Final = 32 * 1024 * 1024
RING_POINTS: Final = 4_000_000  # on the ring of one consistent-hash function
