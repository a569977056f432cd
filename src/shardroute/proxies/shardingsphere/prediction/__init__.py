"""ShardingSphere 5.5's own route for a statement, and how it differs from the route of the rows.

`reading` turns a shape into a Reader, once. For each statement, `conditions` merges what its key
conditions say, and `levels` sends that through a table's two strategies. `queries`, `inserts` and
`commands` make a Prediction of it, in the words of `causes`. `comparison` is the way in.
"""
