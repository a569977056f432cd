"""Turn dumps and scripts into one loadable file per node."""
