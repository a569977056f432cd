"""Grow, shrink and repair random clusters on a real server, and stop at random points."""

import random
from collections import Counter
from typing import NamedTuple

from hypothesis import given, note, settings
from hypothesis import strategies as st

from commands import run
from configs import function, host, rule, write_config
from live_nodes import LiveNodes

NODES = {f"dn{number}": f"moving{number}" for number in range(4)}
CASCADE = "ON DELETE CASCADE"
SCHEMA = f"""
CREATE TABLE users (id int PRIMARY KEY, note text, UNIQUE (note(9), id));
CREATE TABLE orders (id int AUTO_INCREMENT PRIMARY KEY, user_id int NOT NULL, paid timestamp NULL,
  FOREIGN KEY (user_id) REFERENCES users (id) {CASCADE});
CREATE TABLE items (order_id int, line int, data blob, PRIMARY KEY (order_id, line),
  FOREIGN KEY (order_id) REFERENCES orders (id) {CASCADE});
CREATE TABLE wallets (id binary(2) PRIMARY KEY, user_id int, sum decimal(9,2)) ENGINE=MyISAM;
CREATE TABLE Tokens (word varchar(9) COLLATE utf8mb4_bin PRIMARY KEY, bits bit(9));
CREATE TABLE clicks (id bigint PRIMARY KEY, ratio double);
CREATE TABLE countries (code char(2) PRIMARY KEY, name varchar(9) CHARACTER SET latin1);
CREATE TABLE settings (name varchar(9) NOT NULL UNIQUE, value json);
"""
TEXTS = ["a", "A", "é", "订单", "it's", "\\", '"', "*/", ";\n--", "😀", "?", "NULL", "5", "05"]
BYTES = [b"\0\0", b"\xbf'", b"\\\\", b"\xff\xfe", b"a ", b"\r\n", b"*/", b"12"]
DUMP_OPTIONS = [
    (),
    ("--hex-blob", "--skip-extended-insert"),
    ("--complete-insert", "--order-by-primary"),
    ("--databases",),
    ("--skip-opt", "--create-options", "--set-charset", "--replace"),
]


class Shape(NamedTuple):
    """A config that every proxy can express, but for its sub-tables."""

    nodes: list[str]
    sub_tables: int
    is_dble: bool

    def write(self, folder):
        (self._dble if self.is_dble else self._mycat)(folder)
        return folder

    def _mycat(self, folder):
        nodes, count = ",".join(self.nodes), len(self.nodes)
        sub_tables = f'subTables="clicks_$0-{self.sub_tables - 1}" rule="sub"'
        tables = f"""
        <table name="users" dataNode="{nodes}" rule="id">
          <childTable name="orders" joinKey="user_id" parentKey="id">
            <childTable name="items" joinKey="order_id" parentKey="id"/>
          </childTable>
        </table>
        <table name="wallets" dataNode="{nodes}" rule="user"/>
        <table name="tokens" dataNode="{nodes}" rule="word"/>
        <table name="clicks" dataNode="{self.nodes[0]}" {sub_tables}/>
        <table name="countries" type="global" dataNode="{nodes}"/>
        <table name="settings" dataNode="{self.nodes[-1]}"/>"""
        rules = [
            *[rule("id", "mod", "id"), rule("user", "mod", "user_id")],
            *[rule("word", "ring", "word"), rule("sub", "sub", "id")],
            function("PartitionByMod", "mod", count=count),
            function("PartitionByMod", "sub", count=self.sub_tables),
            function("PartitionByMurmurHash", "ring", count=count),
        ]
        listed = f'<dataNode name="dn$0-3" dataHost="h" database="moving$0-3"/>{host()}'
        write_config(folder, tables, "".join(rules), listed)

    def _dble(self, folder):
        nodes, count = ",".join(self.nodes), len(self.nodes)

        def table(name, column, function):
            where = f'shardingNode="{nodes}" shardingColumn="{column}" function="{function}"'
            return f'<shardingTable name="{name}" {where}'

        folder.mkdir()
        (folder / "sharding.xml").write_text(
            f"""
        <dble:sharding xmlns:dble="http://dble.cloud/" version="4.0"><schema name="s">
          {table("users", "id", "hash")}>
            <childTable name="orders" joinColumn="user_id" parentColumn="id">
              <childTable name="items" joinColumn="order_id" parentColumn="id"/>
            </childTable>
          </shardingTable>
          {table("wallets", "user_id", "hash")}/>
          {table("Tokens", "word", "jump")}/>
          {table("clicks", "id", "hash")}/>
          <globalTable name="countries" shardingNode="{nodes}"/>
          <singleTable name="settings" shardingNode="{self.nodes[0]}"/>
        </schema>
        <shardingNode name="dn$0-3" dbGroup="h" database="moving$0-3"/>
        <function name="hash" class="Hash"><property name="partitionCount">{count}</property>
          <property name="partitionLength">2</property></function>
        <function name="jump" class="jumpStringHash">
          <property name="partitionCount">{count}</property>
          <property name="hashSlice">0:0</property></function>
        </dble:sharding>""".strip()
        )
        (folder / "db.xml").write_text(
            '<dble:db xmlns:dble="http://dble.cloud/" version="4.0">'
            '<dbGroup name="h" rwSplitMode="0"><heartbeat>select 1</heartbeat>'
            '<dbInstance name="w" url="h.invalid:3306" user="app" password="x" maxCon="9"'
            ' minCon="1" primary="true"/></dbGroup></dble:db>'
        )


shapes = st.builds(
    Shape,
    st.lists(st.sampled_from(list(NODES)), min_size=2, unique=True),
    st.integers(2, 3),
    st.booleans(),
)


def fill(nodes, rnd):
    users = rnd.sample(range(1, 40), rnd.randint(1, 9))
    orders = rnd.sample(range(1, 99), 12)
    rows = {
        "users": [(user, rnd.choice([*TEXTS, None])) for user in users],
        "orders": [(order, rnd.choice(users), "2020-03-29 01:30:00") for order in orders],
        "items": [(rnd.choice(orders), line, rnd.choice(BYTES)) for line in range(15)],
        "wallets": [(key, rnd.choice(users), rnd.randrange(999) / 4) for key in BYTES],
        "Tokens": [(word, rnd.randrange(512)) for word in rnd.sample(TEXTS, 9)],
        "clicks": [(2**53 + key, rnd.random() * 10.0 ** rnd.randint(-30, 30)) for key in range(7)],
        "countries": [("FR", "é"), ("CN", None)],
        "settings": [("a", '{"b": "\\""}')],
    }
    nodes.execute("whole", SCHEMA)
    with nodes.server.connect("moving") as connection:
        for table, values in rows.items():
            marks = ", ".join(["%s"] * len(values[0]))
            connection.cursor().executemany(f"INSERT INTO {table} VALUES ({marks})", values)


def scatter(nodes, shape, rnd):
    """Leave families on wrong nodes, as half-finished migrations do: some as the only copy."""
    for _ in range(rnd.randint(0, 4)):
        origin, target = rnd.sample(shape.nodes, 2)
        some, source = f"% 3 = {rnd.randrange(3)}", NODES[origin]
        items = f"items WHERE order_id IN (SELECT id FROM {source}.orders WHERE user_id {some})"
        family = [f"users WHERE id {some}", f"orders WHERE user_id {some}", items]
        for part in [*family, f"wallets WHERE user_id {some}"]:
            nodes.execute(target, f"INSERT IGNORE {part.split()[0]} SELECT * FROM {source}.{part}")
        if rnd.random() < 0.5:
            nodes.execute(origin, f"DELETE FROM {family[0]}")


def logical(rows):
    return {(table.partition("_")[0], *values) for table, *values in rows}


@settings(max_examples=max(8, settings().max_examples // 50))
@given(old=shapes, new=st.none() | shapes, seed=st.integers(0, 2**32))
def test_no_row_is_ever_without_a_copy(mariadb, tmp_path_factory, old, new, seed):
    folder, rnd = tmp_path_factory.mktemp("cluster"), random.Random(seed)
    nodes = LiveNodes(mariadb, folder, NODES | {"whole": "moving"})
    fill(nodes, rnd)
    source, wanted = nodes.dump("whole"), logical(nodes.rows("whole"))
    common = ["--mycat-version", "1.6.7.6", "--timezone", "UTC"]
    before = ["--config", old.write(folder / "old"), *common]
    after = ["--config", new.write(folder / "new"), *common] if new else before
    assert run("split", *before, source, "--out", folder / "split").exit_code == 0
    for node in old.nodes:
        nodes.load(node, (folder / "split" / f"{node}.sql").read_bytes())
    scatter(nodes, old, rnd)

    def check_all_rows_exist():
        assert logical(sum((nodes.rows(node) for node in NODES), Counter())) == wanted

    interruptions = rnd.randint(0, 3)
    for _ in range(interruptions + 3):
        pairs = nodes.pairs(NODES, rnd.choice(DUMP_OPTIONS))
        report = nodes.move(*before, *(["--to", after[1]] if new else []), *pairs)
        note({name: report[name] for name in ("next_step", "conflicts", "created")})
        assert report["conflicts"] == []
        if report["next_step"] == "none":
            break
        # Any of them may be loaded, in any order and any number of times.
        scripts = [*report["copy"].items(), *report["delete"].items()]
        rnd.shuffle(scripts)
        for node, script in scripts:
            if interruptions and rnd.random() < 0.6:
                nodes.load_cut_off(node, script, rnd.randrange(len(script)))
                check_all_rows_exist()
            if not interruptions or rnd.random() < 0.5:
                nodes.load(node, script * rnd.randint(1, 2))
                check_all_rows_exist()
        interruptions -= bool(interruptions)
    assert report["next_step"] == "none"

    renames = ["--rename", "clicks_?=clicks"] if new and new.is_dble else []
    result = run("verify", *after, *renames, *pairs, "--against", source)
    assert result.exit_code == 0, result.stdout + result.stderr
