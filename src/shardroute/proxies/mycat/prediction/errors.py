"""The ways in which a prediction ends without nodes."""

from shardroute.model.predictions import UnsureError


class RejectedError(Exception):
    """Mycat refuses the statement. `message` is its own, with SQL_MARK for the statement."""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message, fix)
        self.message = message
        self.fix = fix


SQL_MARK = "\0sql\0"


def unchecked(what: str) -> UnsureError:
    return UnsureError(f"{what} has not been checked against Mycat")


def no_node(schema: str) -> str:
    return f"No dataNode found ,please check tables defined in schema:{schema}"


def not_parsed(what: str) -> RejectedError:
    """Mycat's own message quotes its parser's state, which says less."""
    return RejectedError(f"syntax error at {what}", f"avoid {what}, or name the node with a hint")
