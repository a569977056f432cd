"""dble's seven functions. Their class names are not a guide to what other proxies compute."""
