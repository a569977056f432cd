"""What a change of config moves: for each table, from which physical place to which.

`changes` pairs the tables of two configs, and `pairing` places a row under both. Without real
keys, `axes` picks the values of each key column and `comparison` counts where their rows go.
`places` turns those counts into flows between servers, databases and tables.
"""
