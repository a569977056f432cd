"""What the proxies' config loaders share."""
