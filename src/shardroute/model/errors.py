"""The errors that shardroute raises."""

from enum import StrEnum


class ErrorCode(StrEnum):
    SYNTAX = "syntax"
    UNKNOWN_TABLE = "unknown-table"
    NO_NODE = "no-node"
    BAD_KEY = "bad-key"
    KEY_MISSING = "key-missing"
    KEY_UPDATE = "key-update"
    COLUMNS_UNKNOWN = "columns-unknown"
    CONFIG = "config"
    UNSUPPORTED = "unsupported"
    TOO_LARGE = "too-large"


class RouteError(Exception):
    """A statement or key has no route. `line` and `column` count from the statement's start."""

    def __init__(
        self,
        code: ErrorCode,
        message: str,
        line: int | None = None,
        column: int | None = None,
        summary: str = "",
    ) -> None:
        super().__init__(code, message, line, column, summary)
        self.summary = summary or message  # the message without any value from the statement
        self.code = code
        self.message = message
        self.line = line
        self.column = column

    def __str__(self) -> str:
        if self.line is None:
            return self.message
        return f"{self.message} (line {self.line}, column {self.column})"


class FileError(Exception):
    """A fault in one of the user's files, cited as `file:line: cause`."""

    def __init__(self, message: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message, file, line)
        self.message = message
        self.file = file
        self.line = line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return f"{place}: {self.message}" if place else self.message


class ConfigError(FileError):
    """The config, or a setting given with it, cannot be used."""


class InputError(FileError):
    """A script, log, dump or stored report cannot be read."""


class UnreadableKeyError(ValueError):
    """A placement function cannot read a key. The message is the proxy's, where it has one."""


class UndecidedKeyError(UnreadableKeyError):
    """A key's place depends on a setting that is not known. The message names its option."""
