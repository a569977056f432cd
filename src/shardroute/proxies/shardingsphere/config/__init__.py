"""Reading a config, in any of its forms."""
