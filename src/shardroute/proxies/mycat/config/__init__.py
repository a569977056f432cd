"""Reading a Mycat `conf` folder into a layout."""

from shardroute.proxies.mycat.config.loader import load_layout

__all__ = ["load_layout"]
