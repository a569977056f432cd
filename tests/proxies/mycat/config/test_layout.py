"""Sound configs, in every form that Mycat takes."""

import gzip
import pickle
import shutil
import subprocess
import sys

import pytest

from configs import PASSWORD, function, host, load_layout, one_table, rule, tables_in, write_config
from samples import SHOP


def names(table):
    return [node.name for node in table.nodes]


def test_the_shop():
    layout = load_layout(SHOP)
    shop = layout.schemas["shop"]
    assert layout.nodes[3][:5] == ("dn4", "west", "shop_1", 3, "west.invalid:3306")
    assert (shop.default_node.name, shop.strips_own_name) == ("dn1", True)
    picked = ("users", "orders", "order_items", "countries", "settings", "clicks")
    assert [(shop.tables[n].kind, shop.tables[n].keys, shop.tables[n].size) for n in picked] == [
        ("sharded", ("id",), 4),
        ("child", ("user_id",), 4),
        ("child", (), 4),
        ("global", (), 4),
        ("single", (), 1),
        ("sharded", ("id",), 4),
    ]
    assert shop.tables["users"].shards is shop.tables["wallets"].shards
    assert not any(table.fault for table in shop.tables.values())


def test_list_forms(tmp_path):
    tables = tables_in(
        write_config(
            tmp_path,
            """<table name="A, b" dataNode="dn1, dn$5-6,dn6$0-1" needAddLimit="false"/>
            <table name="t" dataNode="dn0" subTables="t_$01-02" rule="r" primaryKey="ID"/>
            <table name="log" nameSuffix="YYYYMM,2019,1,1" dataNode="dn0"/>
            <table name="day" nameSuffix="yyyymmdd,2019,2,28,1" dataNode="dn0"/>""",
        )
    )
    assert list(tables) == ["a", "b", "t", "log201812", "log201901", "day20190228", "day20190301"]
    assert names(tables["b"]) == ["dn1", "dn5", "dn6", "dn60", "dn61"]
    assert (tables["a"].name, tables["a"].kind) == ("A", "unruled")
    assert not tables["a"].takes_default_limit
    assert (tables["t"].sub_tables, tables["t"].primary_key) == (("t_1", "t_2"), "id")


def test_distribute(tmp_path):
    nodes = '<dataNode name="dn$1-6" dataHost="east,west,north" database="a,b"/>'
    nodes += host("east") + host("west") + host("north")
    write_config(tmp_path, '<table name="t" dataNode="distribute(dn$1-6)"/>', nodes=nodes)
    assert names(tables_in(tmp_path)["t"]) == ["dn3", "dn1", "dn5", "dn4", "dn2", "dn6"]


def test_an_installation_names_its_release_and_zone(tmp_path):
    shutil.copytree(SHOP, tmp_path / "conf")
    (tmp_path / "version.txt").write_bytes(b"BuildTime 2020\r\nMavenVersion 1.6.7.4-release\r\n")
    (tmp_path / "conf" / "wrapper.conf").write_text(
        "wrapper.java.additional.4=-Duser.timezone=GMT+08\n"
        "#wrapper.java.additional.5=-Duser.timezone=UTC\n"
    )
    for path in (tmp_path, tmp_path / "conf", tmp_path / "conf" / "schema.xml"):
        layout = load_layout(path)
        assert (layout.release, layout.release_origin) == ((1, 6, 7, 4), "from version.txt")
        assert (layout.timezone, layout.timezone_origin) == ("GMT+08", "from wrapper.conf")
    layout = load_layout(tmp_path, timezone="UTC", mycat_version="1.6")
    assert (layout.release, layout.timezone) == ((1, 6), "UTC")


SCHEMA = """<?xml version="1.0" encoding="{}"?>
<!DOCTYPE mycat:schema SYSTEM "schema.dtd">
<mycat:schema><!-- 订单 -->
<schema name="s"><table name="订单" dataNode="dn0"/></schema>
<dataNode name="dn0" dataHost="h" database="db"/>
</mycat:schema>"""


@pytest.mark.parametrize(
    "data",
    [
        SCHEMA.format("GBK").encode("gbk"),
        SCHEMA.format("UTF-8").replace("\n", "\r\n").encode("utf-8-sig"),
        SCHEMA.format("UTF-16").encode("utf-16"),
        SCHEMA.format("UTF-8")
        .replace('SYSTEM "schema.dtd"', '[<!ENTITY t "订单">]')
        .replace('name="订单"', 'name="&t;"')
        .encode(),
        gzip.compress(SCHEMA.format("UTF-8").encode()),
    ],
    ids=["gbk", "bom", "utf-16", "entity", "gzip"],
)
def test_xml_as_people_save_it(tmp_path, data):
    write_config(tmp_path, "", files={"schema.xml": data})
    assert tables_in(tmp_path)["订单"].source.line == 4


@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        ("华东 = 2\r\n\r\n".encode("utf-8-sig"), "utf-8"),
        ("# 地区\n".encode("gbk") + "华东=2".encode(), "utf-8"),
        ("华东=2".encode("gbk"), "gbk"),
        ("华东=2".encode("utf-16"), "utf-16"),
    ],
)
def test_map_files_as_people_save_them(tmp_path, data, encoding):
    one_table(tmp_path, "PartitionByFileMap", lines=data, type=1)
    assert tables_in(tmp_path, encoding=encoding)["t"].rules[0].algorithm.place("华东") == 2


def test_saved_slots_replace_the_equal_runs(tmp_path):
    rules = rule() + function("org.opencloudb.route.function.PartitionByCRC32PreSlot")
    files = {"ruledata/r_s_A.properties": "#WARNING\n1=0-102398,102399\n0=\n"}
    write_config(tmp_path, '<table name="a,b" dataNode="dn0,dn1" rule="r"/>', rules, files=files)
    reached = {
        name: {table.rules[0].algorithm.place(str(key)) for key in range(50)}
        for name, table in tables_in(tmp_path).items()
    }
    assert reached == {"a": {1}, "b": {0, 1}}


@pytest.mark.parametrize(
    "url",
    [
        "db.invalid:3307",
        f"jdbc:mysql://db.invalid:3307/x?user=a@b&amp;password={PASSWORD}",
        f"jdbc:mysql://app:{PASSWORD}@db.invalid:3307/x",
        f"jdbc:mysql://app:{PASSWORD}/=@x@db.invalid:3307",
        f"jdbc:oracle:thin:app/{PASSWORD}@//db.invalid:3307/x",
    ],
)
def test_a_layout_holds_no_password(tmp_path, url):
    nodes = '<dataNode name="dn0" dataHost="h" database="db"/>' + host(url=url)
    layout = load_layout(write_config(tmp_path, '<table name="t" dataNode="dn0"/>', nodes=nodes))
    assert layout.nodes[0].address in ("db.invalid:3307", "")
    assert b"hunter2" not in pickle.dumps(layout)


def test_loading_imports_no_sql_parser():
    code = f"""import sys
from shardroute.proxies.registry import LoadOptions, load_layout
load_layout({str(SHOP)!r}, LoadOptions())
sys.exit("sqlglot" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
