"""Reading a Mycat `conf` folder into a layout."""
