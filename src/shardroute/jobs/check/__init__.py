"""Whether a config is sound: the loader's problems, and what only whole tables show."""
