"""The first release that does each thing as 1.6.7.6 does."""

from typing import Final

# Its parser changed with this one. The tag of 2020 that has the same number keeps the old parser.
NEW_PARSER: Final = (1, 6, 7, 6)
MONTH_BETWEEN: Final = (1, 6, 7, 5)
UNQUOTES_GROUPS: Final = (1, 6, 7, 5)
LAST_TABLE_DECIDES: Final = (1, 6, 7, 4)
DDL_IN_CAPITALS: Final = (1, 6, 7, 4)
DDL_AFTER_COMMENT: Final = (1, 6, 7, 4)
TRIMS_KEYS: Final = (1, 6, 7, 4)
UNESCAPES_KEYS: Final = (1, 6, 7, 1)
UNIQUE_INDEX: Final = (1, 6, 6, 1)
THINS_BRANCHES: Final = (1, 6, 6)
CHECKS_RELATIONSHIPS: Final = (1, 6, 6)
CHECKS_SUBQUERIES: Final = (1, 6, 5)
IF_NOT_EXISTS: Final = (1, 6, 5)
LISTS_AGGREGATES: Final = (1, 6, 5)
UNMERGED_LOCKS: Final = (1, 6, 5)
