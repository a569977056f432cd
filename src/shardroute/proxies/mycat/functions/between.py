"""The ability of some of Mycat's functions to route BETWEEN."""

# mypyc: compile

from mypy_extensions import trait


@trait
class RoutesBetween:
    def proxy_between(self, low: str, high: str, size: int) -> list[int]:
        """The positions that Mycat itself takes for BETWEEN, right or not.

        Empty if it takes none. It may stop after the first position outside `range(size)`.
        Raises UnreadableKeyError where Mycat fails.
        """
        raise NotImplementedError
