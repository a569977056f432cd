"""One folder for each proxy. None imports another."""
