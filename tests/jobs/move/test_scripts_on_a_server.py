"""Load what `move` writes with the server's own client, rightly and wrongly."""

import pytest

from commands import run
from configs import function, host, rule, write_config
from live_nodes import LiveNodes

DATABASES = {f"dn{number}": f"loading{number}" for number in range(3)}
TABLE = "CREATE TABLE t (k int PRIMARY KEY, note text)"


def config(folder, count, nodes=None):
    listed = nodes or f'<dataNode name="dn$0-2" dataHost="h" database="loading$0-2"/>{host()}'
    table = f'<table name="t" dataNode="dn$0-{count - 1}" rule="r"/>'
    return write_config(folder, table, rule() + function("PartitionByMod", count=count), listed)


def filling(*keys, table=TABLE):
    return f"{table}; INSERT t (k) VALUES {', '.join(f'({key})' for key in keys)}"


@pytest.fixture
def nodes(mariadb, tmp_path):
    return LiveNodes(mariadb, tmp_path, DATABASES)


def load_wrongly(nodes, node, script, message):
    """The client stops with the message and, if told to go on, changes nothing either."""
    before = nodes.all_rows()
    with pytest.raises(AssertionError, match=f"ERROR .*STOPPED: .*{message}"):
        nodes.load(node, script)
    nodes.load(node, script, "--force")
    assert nodes.all_rows() == before


def settle(nodes, *options, dump_options=()):
    """Copy, then delete."""
    for step in "copy", "delete":
        report = nodes.move(*options, *nodes.pairs(options=dump_options))
        assert report["conflicts"] == []
        for node, script in report[step].items():
            nodes.load(node, script)
    assert nodes.move(*options, *nodes.pairs())["next_step"] == "none"


def test_a_file_does_nothing_in_a_database_of_another_name(nodes, tmp_path):
    nodes.execute("dn0", filling(0, 1, 3))
    nodes.execute("dn1", filling(1))
    report = nodes.move("--config", config(tmp_path, 2), *nodes.pairs(["dn0", "dn1"]))
    load_wrongly(nodes, "dn1", report["delete"]["dn0"], "this file is for dn0")
    load_wrongly(nodes, "dn2", report["copy"]["dn1"], "this file is for dn1")


@pytest.mark.parametrize(
    ("own", "home", "other"),
    [((0, 1), (1,), (2,)), ((1,), (1, 4), (2,)), ((0, 1), (1,), (0, 2)), ((1, 2), (1,), (2,))],
)
def test_deletes_do_nothing_on_another_server(nodes, tmp_path, own, home, other):
    """Every node's database has one name, so one database plays each in turn."""
    hosts = [f'<dataNode name="dn{n}" dataHost="h{n}" database="loading0"/>' for n in range(3)]
    conf = config(tmp_path, 3, "".join([*hosts, *(host(f"h{n}") for n in range(3))]))
    pairs = []
    for node, keys in ("dn0", own), ("dn2", other), ("dn1", home):
        nodes.execute("dn0", f"DROP TABLE IF EXISTS t; {filling(*keys)}")
        pairs.append(f"{node}={nodes.dump('dn0').rename(tmp_path / node)}")
    script = nodes.move("--config", conf, *pairs)["delete"]["dn0"]
    load_wrongly(nodes, "dn0", script, "this database")
    nodes.execute("dn0", f"DROP TABLE t; {filling(*own)}")
    nodes.load("dn0", script)
    assert [key for _, key, _ in nodes.rows("dn0")] == [key for key in own if key == 0]


def test_triggers_that_the_dumps_lack_are_not_fired(nodes, tmp_path):
    for node, keys, event in ("dn0", (0, 1, 3), "DELETE"), ("dn1", (1,), "INSERT"):
        trigger = f"CREATE TRIGGER x AFTER {event} ON t FOR EACH ROW INSERT log VALUES (1)"
        nodes.execute(node, f"{filling(*keys)}; CREATE TABLE log (n int); {trigger}")
    pairs = nodes.pairs(["dn0", "dn1"], ["--skip-triggers"])
    report = nodes.move("--config", config(tmp_path, 2), *pairs)
    load_wrongly(nodes, "dn0", report["delete"]["dn0"], "DELETE triggers")
    load_wrongly(nodes, "dn1", report["copy"]["dn1"], "INSERT triggers")


@pytest.mark.parametrize("engine", ["InnoDB", "MyISAM"])
def test_a_delete_that_is_cut_off_keeps_the_rows_at_home(nodes, tmp_path, engine):
    nodes.execute("dn0", filling(0, 2, 1, table=f"{TABLE} ENGINE={engine}"))
    nodes.execute("dn1", filling(1))
    report = nodes.move("--config", config(tmp_path, 2), *nodes.pairs(["dn0", "dn1"]))
    script = report["delete"]["dn0"]
    for length in range(script.rindex(b"DELETE FROM"), len(script) + 1):
        nodes.load_cut_off("dn0", script, length)
    assert [key for _, key, _ in nodes.rows("dn0")] == [0, 2]


def test_a_copy_overwrites_nothing(nodes, tmp_path):
    nodes.execute("dn0", filling(0, 1))
    options = "--config", config(tmp_path / "old", 1), "--to", config(tmp_path / "new", 2)
    script = nodes.move(*options, *nodes.pairs(["dn0"]))["copy"]["dn1"]
    nodes.load("dn1", script)
    nodes.execute("dn1", "UPDATE t SET note = 'newer'")
    nodes.load("dn1", script)
    assert list(nodes.rows("dn1")) == [("t", 1, "newer")]


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("varchar(9) CHARSET latin1", ["'é'", "'€'", "''"]),
        ("varchar(9) CHARSET gbk", ["'縗'", "'縗\\\\'", "'\\''"]),
        ("varchar(9) COLLATE utf8mb4_nopad_bin", ["'a'", "'a '", "'A'", "'\\0'"]),
        ("varchar(9)", ["'5'", "'05'", "'5.0'", "'*/'", "'\\\\N'"]),
        ("varbinary(9)", ["0xff", "0xbf27", "''", "0x00"]),
        ("decimal(30,10)", ["0.5", "-0.5", "12345678901234567890.0000000001"]),
        ("bigint unsigned", ["18446744073709551615", "18446744073709551614", "0"]),
        ("bit(9)", ["0", "48", "511"]),
        ("enum('2', '1', 'a')", ["'1'", "'2'"]),
        ("year", ["0", "1999"]),
        ("time(2)", ["'-01:00:00.50'", "'800:00:00'"]),
        ("datetime(3)", ["'2020-01-01 00:00:00.100'", "'0000-00-00 00:00:00'"]),
        ("timestamp(1)", ["'2020-03-29 01:30:00.5'", "'1999-01-01 00:00:00'"]),
    ],
)
def test_primary_keys_of_every_type(nodes, tmp_path, kind, values):
    twice = "twice int AS (k * 2), "
    if not nodes.server.is_mariadb:  # MySQL refuses the generated values that mariadb-dump writes
        kind, twice = kind.replace("nopad", "0900"), ""
    columns = f"id {kind}, k int, {twice}place point, PRIMARY KEY (id, k)"
    rows = ", ".join(f"({value}, {k}, POINT(k, 39))" for value in values for k in range(3))
    insert = f"INSERT t (id, k, place) VALUES {rows}"
    nodes.execute("dn0", f"SET sql_mode = ''; CREATE TABLE t ({columns}); {insert}")
    before = nodes.rows("dn0")
    options = "--config", config(tmp_path / "old", 1), "--to", config(tmp_path / "new", 3)
    settle(nodes, *options, dump_options=["--default-character-set=gbk"] * ("gbk" in kind))
    for number, node in enumerate(DATABASES):
        assert set(nodes.rows(node)) == {row for row in before if row[2] == number}


SPHERE = """
databaseName: s
dataSources:
  ds_0: {url: "jdbc:mysql://h.invalid/loading0"}
  ds_1: {url: "jdbc:mysql://h.invalid/loading1"}
  ds_2: {url: "jdbc:mysql://h.invalid/loading2"}
rules:
- !SHARDING
  tables:
    t:
      actualDataNodes: ds_${0..LAST}.t_${0..1}
      databaseStrategy:
        standard: {shardingColumn: owner, shardingAlgorithmName: source}
      tableStrategy:
        standard: {shardingColumn: k, shardingAlgorithmName: table}
  shardingAlgorithms:
    source: {type: INLINE, props: {algorithm-expression: "ds_${owner % (LAST + 1)}"}}
    table: {type: INLINE, props: {algorithm-expression: "t_${k % 2}"}}
"""


def test_from_mycat_to_shardingsphere_which_grows_and_goes_back(mariadb, tmp_path):
    nodes = LiveNodes(mariadb, tmp_path, {f"ds_{n}": f"loading{n}" for n in range(3)})
    for node in 0, 1:
        rows = ", ".join(f"({k}, {k // 3})" for k in range(node, 20, 2))
        table = "CREATE TABLE t (k int PRIMARY KEY, owner int, CONSTRAINT c CHECK (k >= 0))"
        nodes.execute(f"ds_{node}", f"{table}; INSERT t VALUES {rows}")
    start = nodes.all_rows()
    source = [nodes.dump(f"ds_{n}").rename(tmp_path / f"source-{n}") for n in (0, 1)]
    configs = [config(tmp_path / "mycat", 2), tmp_path / "two.yaml", tmp_path / "three.yaml"]
    for last in 1, 2:
        configs[last].write_text(SPHERE.replace("LAST", str(last)))
        settle(nodes, "--config", configs[last - 1], "--to", configs[last])
        for number in range(3):
            assert set(nodes.rows(f"ds_{number}")) == {
                (f"t_{k % 2}", k, k // 3) for k in range(20) if k // 3 % (last + 1) == number
            }
        result = run("verify", "--config", configs[last], *nodes.pairs(), "--against", *source)
        assert result.exit_code == 0, result.stdout + result.stderr
    settle(nodes, "--config", configs[2], "--to", configs[0])
    assert nodes.all_rows() == start


def test_keys_that_phpmyadmin_adds_later_are_in_the_new_tables(nodes, tmp_path):
    (tmp_path / "export.sql").write_text("""-- phpMyAdmin SQL Dump
    CREATE TABLE `t` (`k` int NOT NULL, `note` varchar(9) DEFAULT 'a, b') COMMENT='(';
    INSERT INTO `t` (`k`, `note`) VALUES (1, 'x'), (2, 'y');
    ALTER TABLE `t` ADD PRIMARY KEY (`k`), ADD UNIQUE KEY `note` (`note`(3));
    ALTER TABLE `t` MODIFY `k` int NOT NULL AUTO_INCREMENT, AUTO_INCREMENT=2;
    CREATE INDEX both_ ON t (note, k);""")
    nodes.load("dn0", (tmp_path / "export.sql").read_bytes())
    options = "--config", config(tmp_path / "old", 1), "--to", config(tmp_path / "new", 2)
    nodes.load("dn1", nodes.move(*options, f"dn0={tmp_path}/export.sql")["copy"]["dn1"] * 2)
    shown = [
        nodes.server.run("mariadb", database, "-Ne", "SHOW CREATE TABLE t").partition(b"ENGINE")[0]
        for database in ("loading0", "loading1")
    ]
    assert shown[0] == shown[1]
    assert list(nodes.rows("dn1")) == [("t", 1, "x")]
