"""Every function against the answers of Mycat's own classes."""

from collections import defaultdict
from datetime import datetime

import pytest

from configs import load_layout
from samples import FUNCTIONS, cases
from shardroute.model import wallclock
from shardroute.model.errors import UnreadableKeyError

BY_SETTINGS = defaultdict(list)
for each in cases("placements"):
    BY_SETTINGS[each.get("timezone"), each.get("mycat_version")].append(each)


def outcome(table, case):
    algorithm = table.rule.algorithm
    if "now" in case:
        algorithm = algorithm.at(wallclock.from_datetime(datetime.fromisoformat(case["now"])))
    key = case["key"].strip(" \t\r\n")
    if len(key) > 1 and key[0] == key[-1] and key[0] in "'`":
        key = key[1:-1]
    try:
        position = algorithm.place(key)
    except UnreadableKeyError:
        return "bad-key"
    assert algorithm.explain(key)
    if algorithm.key_format:
        assert algorithm.place_value(algorithm.key_format.read(key)) == position
    return table.nodes[position].name if 0 <= position < table.size else "no-node"


@pytest.mark.parametrize(("timezone", "version"), BY_SETTINGS)
def test_keys_land_where_mycat_puts_them(timezone, version):
    layout = load_layout(FUNCTIONS, timezone=timezone, mycat_version=version)
    tables = layout.schemas["functions"].tables
    wrong = [
        case
        for case in BY_SETTINGS[timezone, version]
        if outcome(tables[case["table"]], case) != case.get("node", case.get("error"))
    ]
    assert wrong == []
