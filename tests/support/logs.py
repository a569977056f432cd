"""Write logs as MySQL and MariaDB do."""

import datetime as dt

BANNER = (
    "/usr/sbin/mysqld, Version: 8.0.36 (MySQL Community Server - GPL). started with:\n"
    "Tcp port: 3306  Unix socket: /run/mysqld/mysqld.sock\n"
    "Time                 Id Command    Argument\n"
)
START = 1552644000  # 2019-03-15 10:00 UTC


def iso(timestamp):
    return f"{dt.datetime.fromtimestamp(timestamp, dt.UTC):%Y-%m-%dT%H:%M:%S}.000123Z"


def slow_entry(sql, seconds=0.001, use=None, timestamp=START, connection=8):
    return (
        f"# Time: {iso(timestamp)}\n"
        f"# User@Host: app[app] @ localhost []  Id: {connection:5}\n"
        f"# Query_time: {seconds:.6f}  Lock_time: 0.000040 Rows_sent: 1  Rows_examined: 1\n"
        + (f"use {use};\n" if use else "")
        + f"SET timestamp={timestamp};\n{sql};\n"
    )


def general_entry(argument, command="Query", connection=8, timestamp=START):
    return f"{iso(timestamp)}\t{connection:5} {command}\t{argument}\n"
