"""Reading the config of dble 3.x or 2.x into a layout."""
