"""Whether a query that reaches the right nodes also gives the rows of one database.

Each node runs the query on its own rows, and Mycat merges the outermost SELECT alone. `entry`
chooses the rules: `unmerged` for what only the nodes do, and `rewritten`, `aggregates`, `terms`
and `having` for what Mycat does. `blocks` and `traits` know what the columns hold, and
`selection` how Mycat finds them.

A group is *whole* if all its rows are on one node or sub-table.
"""
