"""SQL text: the scanner, the sqlglot adapter, and constants as MySQL reads them."""
