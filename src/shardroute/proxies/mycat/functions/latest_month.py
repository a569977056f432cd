"""LatestMonthPartion: the key ends in a day and an hour, and each day has several positions."""

# mypyc: compile

from shardroute.model.algorithm import Algorithm, KeyType
from shardroute.placement import java
from shardroute.placement.positions import sequence
from shardroute.proxies.mycat.functions.between import RoutesBetween


def _day_and_hour(key: str) -> tuple[int, int]:
    day = java.read_integer(key[-4:-2], java.INT_MAX)
    hour = java.read_integer(key[-2:], java.INT_MAX)
    if day is None or hour is None or len(key) < 4:
        raise java.unreadable(key, java.CHECK_FORMAT)
    return day, hour


class LatestMonth(Algorithm, RoutesBetween):
    def __init__(self, parts_of_day: int) -> None:
        super().__init__(KeyType.TEXT)
        self.parts_of_day = parts_of_day
        self.hours_in_part = 24 // parts_of_day

    def place(self, key: str) -> int:
        day, hour = _day_and_hour(key)
        return (day - 1) * self.parts_of_day + java.divide(hour, self.hours_in_part)

    def proxy_between(self, low: str, high: str, size: int) -> list[int]:
        return sequence(self.place(low), self.place(high), size)

    def explain(self, key: str) -> str:
        day, hour = _day_and_hour(key)
        return (
            f"{key!r} ends in day {day}, hour {hour}; "
            f"({day} - 1) × {self.parts_of_day} + {hour} ÷ {self.hours_in_part} = {self.place(key)}"
        )
