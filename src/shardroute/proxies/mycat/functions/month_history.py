"""PartitionByMonthAndHistory: as PartitionByMonth, but with no node before an open-ended rule."""

# mypyc: compile

from shardroute.placement.date_format import DateFormat
from shardroute.placement.zone import Zone
from shardroute.proxies.mycat.functions.month import Months


class MonthHistory(Months):
    def __init__(self, date_format: DateFormat, zone: Zone, begin: int, count: int) -> None:
        super().__init__(date_format, zone, begin, count, False)

    def proxy_between(self, low: str, high: str, size: int) -> list[int]:
        positions = super().proxy_between(low, high, size)
        # With no end date Mycat takes each month mod -1, and so reads the first node alone.
        return [0] if positions and not self.count else positions
