"""Random Mycat configs over all its functions, and keys for their tables."""

import datetime as dt
import string

from configs import function, host, rule, write_config

DATE_TYPES = ["DATE", "DATETIME", "TIMESTAMP", "VARCHAR(30)", None]
NUMBER_TYPES = ["SMALLINT", "INT", "INT UNSIGNED", "BIGINT", "BIGINT UNSIGNED", "VARCHAR(30)", None]
_PATTERNS = {
    "yyyy-MM-dd": "%Y-%m-%d",
    "yyyy-MM-dd HH:mm:ss": "%Y-%m-%d %H:%M:%S",
    "yyyyMMdd": "%Y%m%d",
}
_WORDS = ["north", "南", "it's", "a\\b", "$x", "${1}", '"', "5", "a b", "<&>", "}"]
_NODES = 72


def _dates(random, has_end=None):
    pattern = random.choice([*_PATTERNS, "yyyy-MM-dd"])
    begin = dt.datetime(random.randint(2015, 2030), random.randint(1, 12), random.randint(1, 28))
    begin += dt.timedelta(hours=random.choice([0, 8]))
    properties = {"dateFormat": pattern, "sBeginDate": begin.strftime(_PATTERNS[pattern])}
    if random.random() < 0.5 if has_end is None else has_end:
        end = begin + dt.timedelta(days=random.choice([27, 60, 170, 340]))
        properties["sEndDate"] = end.strftime(_PATTERNS[pattern])
    return properties


def _slots(random):
    counts, lengths = random.choice([("4", "256"), ("2,1", "256,512"), ("1,1,2", "53,71,450")])
    return {"partitionCount": counts, "partitionLength": lengths}


def _ranges(random, most, value):
    """Lines that may touch, overlap or leave gaps."""
    ends = sorted(random.randint(0, most) for _ in range(random.randint(2, 5)))
    lows = [max(0, end + random.choice([1, 1, 1, 3, -2])) for end in ends]
    lines = [f"{min(low, high)}-{high}" for low, high in zip([0, *lows], ends, strict=False)]
    return [f"{line}={value(at)}" for at, line in enumerate(lines)]


def _default(random):
    return {"defaultNode": random.randint(0, 3)} if random.random() < 0.5 else {}


def _position(random):
    return random.choice([lambda at: at, lambda _: random.randint(0, 3)])


def _file_map(random):
    is_text = random.random() < 0.6
    keys = _WORDS + [f"w{n}" for n in range(20)] if is_text else range(-5, 25)
    lines = [f"{key}={random.randint(0, 3)}" for key in random.sample(keys, random.randint(1, 25))]
    return 5, {"type": int(is_text), **_default(random)}, lines


def _by_date(random):
    if random.random() < 0.25:
        return 31, {**_dates(random, False), "sPartionDay": 1, "sNaturalDay": 1}, None
    return random.choice([12, 40]), {**_dates(random), "sPartionDay": random.choice([30, 31])}, None


def _by_substring(random):
    size, count = random.randint(1, 2), random.choice([0, 4, 10])
    properties = {"startIndex": random.randint(0, 2), "size": size, "partitionCount": count}
    return 10, properties | {"defaultPartition": random.randint(0, 3)}, None


def _counted(name):
    return lambda random: (count := random.randint(2, 12), {name: count}, None)


# Each gives how many positions it needs, its properties, and the lines of its map file.
FUNCTIONS = {
    "PartitionByDate": _by_date,
    "PartitionByMonth": lambda r: (13, _dates(r) if r.random() < 0.7 else {}, None),
    "PartitionByMonthAndHistory": lambda r: (13, _dates(r), None),
    "PartitionByHotDate": lambda r: (
        4,
        {"dateFormat": "yyyy-MM-dd", "sLastDay": 10, "sPartionDay": 30},
        None,
    ),
    "PartitionByRangeDateHash": lambda r: (
        6,
        {**_dates(r, False), "sPartionDay": 7, "groupPartionSize": r.randint(1, 2)},
        None,
    ),
    "LatestMonthPartion": lambda r: (31 * (n := r.randint(1, 2)), {"splitOneDay": n}, None),
    "PartitionByMod": _counted("count"),
    "PartitionByLong": lambda r: (4, _slots(r), None),
    "PartitionByString": lambda r: (
        4,
        _slots(r) | {"hashSlice": r.choice(["3", "-4", "0:0", "2:-1", "-5:-2", "2:6", "-3:9"])},
        None,
    ),
    "AutoPartitionByLong": lambda r: (
        5,
        _default(r),
        _ranges(r, r.choice([60, 2**33, 2**63 - 1]), _position(r)),
    ),
    "PartitionByRangeMod": lambda r: (
        15,
        _default(r),
        _ranges(r, r.choice([60, 2**33]), lambda _: r.randint(1, 3))[: r.randint(1, 5)],
    ),
    "PartitionByFileMap": _file_map,
    "PartitionByPattern": lambda r: (
        5,
        {"patternValue": 32, **_default(r)},
        _ranges(r, 34, _position(r)),
    ),
    "PartitionByPrefixPattern": lambda r: (
        5,
        {"patternValue": 32, "prefixLength": r.choice([1, 1, 2, 5])},
        _ranges(r, 34, _position(r)),
    ),
    "PartitionDirectBySubString": _by_substring,
    "PartitionByHashMod": _counted("count"),
    "PartitionByJumpConsistentHash": _counted("totalBuckets"),
    "PartitionByMurmurHash": lambda r: (3, {"count": 3, "virtualBucketTimes": 8}, None),
    "PartitionByCRC32PreSlot": lambda r: (3, {}, None),
}


def _shards(random, size):
    """Attributes that list so many shards, in one of the ways that people name them."""
    numbered = [f"dn{at}" for at in range(_NODES)]
    months = [f"t_{2019 + at // 12}{at % 12 + 1:02}" for at in range(size)]
    nodes = [
        numbered[3 : size + 3],
        random.sample(numbered, size),
        ["east", "西", "a.b", *numbered][:size],
    ]
    sub_tables = [
        [f"t_{at}" for at in range(size)],
        [f"t{at + 1:02}" for at in range(size)],
        months,
    ]
    if random.random() < 0.7:
        return f'dataNode="{",".join(random.choice(nodes))}"'
    return f'dataNode="dn1" subTables="{",".join(random.choice(sub_tables))}"'


def random_config(folder, random, class_name):
    """The table `t` and its child `c`. Returns the type of their keys, or None, and its DDL."""
    size, properties, lines = FUNCTIONS[class_name](random)
    column = random.choice(["k", "k", "user_id", "class", "a"])
    child = f'<childTable name="c" joinKey="t_k" parentKey="{column}"/>'
    table = (
        f'<table name="t" {_shards(random, size + random.randint(0, 1))} rule="r">{child}</table>'
    )
    properties |= {"mapFile": "map.txt"} if lines else {}
    names = f"dn$0-{_NODES - 1},east,西,a.b"
    nodes = f'<dataNode name="{names}" dataHost="h" database="db$0-{_NODES + 2}"/>'
    rules = rule(column=column) + function(class_name, **properties)
    write_config(folder, table, rules, nodes + host(), {"map.txt": "\n".join(lines or [])})
    is_dated = "Date" in class_name or "ByMonth" in class_name
    kind = random.choice(DATE_TYPES if is_dated else NUMBER_TYPES)
    return kind, kind and f"CREATE TABLE t (`{column}` {kind}); CREATE TABLE c (t_k {kind});"


def keys_of_type(random, kind, folder):
    """Keys that a column of that type can hold, many of them near the numbers in the config."""
    written = "".join(path.read_text() for path in folder.iterdir())
    near = [int(each) for each in "".join(c if c.isdigit() else " " for c in written).split()]
    numbers = [n + step for n in near + [2**n for n in (15, 31, 32, 63, 64)] for step in (-1, 0, 1)]
    numbers += [random.getrandbits(random.randint(1, 64)) for _ in range(150)]
    numbers += [-number for number in numbers[::3]]
    bits = {"SMALLINT": 16, "INT": 32, "BIGINT": 64}.get((kind or "").split(" ")[0])
    if bits:
        low = 0 if "UNSIGNED" in kind else -(2 ** (bits - 1))
        return [number for number in numbers if low <= number < low + 2**bits]
    times = [
        dt.datetime(2014, 1, 1) + dt.timedelta(hours=random.randint(0, 18 * 9000), seconds=-at % 2)
        for at in range(600)
    ]
    if kind in ("DATE", "DATETIME", "TIMESTAMP"):
        return [str(time.date() if kind == "DATE" else time) for time in times]
    spelt = [time.strftime(random.choice([*_PATTERNS.values()])) for time in times[:200]]
    if kind is None:
        return numbers + spelt
    words = ["".join(random.choices(string.printable, k=at % 12)) for at in range(100)]
    return [*map(str, numbers), *spelt, *words, *_WORDS, " 5 ", "null", "'5'"]
