"""Writing another proxy's config for the same servers, databases and tables.

A *writer* makes *offers* for each rule: ways to write it, each with the *domain* of keys that it
places alike, as reasoned from the two functions. `job` takes the best offer, writes the config and
loads it again, and `proof` compares the two configs over that domain.
"""
