"""What Mycat demands before it starts, though routing could do without."""

import shutil

import pytest

from configs import document, edited, host, load_layout, one_table, problems_in, write_config
from samples import SHOP
from shardroute import Router

WRITER = '<writeHost host="east1" url="east.invalid:3306" user="app" password="example-password"/>'
USER = '<user name="app"><property name="schemas">{}</property></user>'


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ('<!DOCTYPE mycat:schema SYSTEM "schema.dtd">', "", "bad-root"),
        ("DOCTYPE mycat:schema", "DOCTYPE mycat:rule", "bad-root"),
        ("http://io.mycat/", "http://org.opencloudb/", "bad-root"),
        ('balance="0"', 'balance="0" swichType="1"', "unknown-attribute"),
        ('balance="0"', 'balance="none"', "bad-attribute"),
        ('maxCon="10"', "", "missing-attribute"),
        ('dbDriver="native"', 'dbDriver="odbc"', "bad-attribute"),
        ('dbType="mysql"', 'dbType="oracle"', "bad-attribute"),
        ('dbDriver="native"', 'dbDriver="jdbc"', "bad-url"),
        ("east.invalid:3306", "jdbc:mysql://east.invalid:3306", "bad-url"),
        ("east.invalid:3306", "east.invalid", "bad-url"),
        ('user="app"', 'user="app" usingDecrypt="1"', "bad-password"),
        ('user="app"', 'user=""', "missing-attribute"),
        ("<heartbeat>select 1</heartbeat>", "", "missing-element"),
        (WRITER, "", "missing-element"),
        (WRITER, WRITER * 2, "duplicate-name"),
        (WRITER, WRITER + WRITER.replace("write", "read"), "element-order"),
        (WRITER, WRITER + "-->", "stray-text"),
        ('primaryKey="id"', 'primaryKey="id,name"', "bad-attribute"),
        ('checkSQLschema="true"', 'sqlMaxLimit="all"', "bad-attribute"),
    ],
)
def test_schema_xml(tmp_path, old, new, code):
    edited(SHOP, tmp_path, "schema.xml", old, new)
    assert [found for found, _ in problems_in(tmp_path)] == [code]
    assert Router.from_mycat(tmp_path, "shop").locate("users", 5).node == "dn2"


@pytest.mark.parametrize(
    ("body", "codes"),
    [
        (USER.format("shop"), []),
        (USER.format("shop, TESTDB"), ["undefined-schema"]),
        (USER.format("SHOP"), ["undefined-schema"]),
        (USER.format("shop") * 2, ["duplicate-name"]),
        (USER.replace("schemas", "password"), ["missing-property"]),
        ("<system/>", ["missing-element"]),
        ("<user>", ["bad-file"]),
        (
            '<system><property name="serverPort">x</property></system>' + USER.format("shop"),
            ["bad-property"],
        ),
        (
            '<system><property name="bufferPoolChunkSize">40960</property></system>'
            + USER.format("shop"),
            ["bad-property"],
        ),
        (USER.format('shop</property><property name="usingDecrypt">1'), ["bad-password"]),
        (
            '<firewall><whitehost><host host="a" user="b"/></whitehost></firewall>'
            + USER.format("shop"),
            ["undefined-user"],
        ),
    ],
)
def test_server_xml(tmp_path, body, codes):
    shutil.copytree(SHOP, tmp_path, dirs_exist_ok=True)
    (tmp_path / "server.xml").write_text(document("server", body))
    assert [code for code, _ in problems_in(tmp_path)] == codes


@pytest.mark.parametrize(("release", "count"), [(None, 0), ("1.6.7.6", 0), ("1.6.5", 1)])
def test_an_attribute_of_a_later_release(tmp_path, release, count):
    edited(SHOP, tmp_path, "schema.xml", 'checkSQLschema="true"', 'randomDataNode="dn1"')
    assert len(problems_in(tmp_path, versions={"mycat": release})) == count


@pytest.mark.parametrize(("rule", "codes"), [("id-mod-4", ["too-few-nodes"]), ("id-slots", [])])
def test_sub_tables_before_they_were_counted(tmp_path, rule, codes):
    edited(SHOP, tmp_path, "schema.xml", '$0-3" rule="id-mod-4"', f'$0-3" rule="{rule}"')
    assert [code for code, _ in problems_in(tmp_path, versions={"mycat": "1.6"})] == codes


@pytest.mark.parametrize(("zone", "count"), [("GMT%2B8", 0), ("GMT +8", 1), ("100%", 1)])
def test_a_jdbc_url_must_be_a_uri(tmp_path, zone, count):
    server = host(url=f"jdbc:mysql://h.invalid:3306/?serverTimezone={zone}")
    nodes = f'<dataNode name="dn0" dataHost="h" database="d"/>{server}'
    write_config(tmp_path, '<table name="t" dataNode="dn0"/>', nodes=nodes)
    assert [code for code, _ in problems_in(tmp_path)] == ["bad-url"] * count


@pytest.mark.parametrize(
    ("password", "cause"),
    [("open<sesame>", "opens on line 3 lacks its closing tag"), ("a<sesame/>", "holds an element")],
)
def test_a_password_that_breaks_the_xml_is_not_quoted(tmp_path, password, cause):
    shutil.copytree(SHOP, tmp_path, dirs_exist_ok=True)
    user = USER.format(f'shop</property>\n<property name="password">{password}')
    (tmp_path / "server.xml").write_text(document("server", user))
    problems = repr(load_layout(tmp_path).problems)
    assert cause in problems
    assert "sesame" not in problems


def test_a_class_in_the_package_of_an_earlier_release(tmp_path):
    one_table(tmp_path, "org.opencloudb.route.function.PartitionByMod", count=4)
    assert problems_in(tmp_path) == [("unknown-class", "rule.xml:3")]


def test_a_private_class_leaves_its_tables_routable(tmp_path):
    router = Router.from_mycat(one_table(tmp_path, "com.acme.PartitionByMod"))
    kinds = [router.route(f"SELECT * FROM t WHERE {column} = 1").kind for column in "kj"]
    assert kinds == ["deferred", "scatter"]


def test_replicas_and_drafts(tmp_path):
    reader = WRITER.replace("write", "read").replace("east", "copy")
    edited(SHOP, tmp_path, "schema.xml", WRITER, f"{WRITER[:-2]}>{reader}</writeHost>")
    (tmp_path / "schema.xml").rename(tmp_path / "newSchema.xml")
    shutil.copy(SHOP / "schema.xml", tmp_path)
    layout = load_layout(tmp_path)
    draft = load_layout(layout.proxy.draft_beside(str(tmp_path)))
    assert layout.nodes[0].replicas == ()
    assert draft.nodes[0].replicas == (("copy.invalid:3306", False),)


@pytest.mark.parametrize(("index", "lines"), [(0, []), (1, [2]), (2, [])])
def test_a_failover_is_reported(tmp_path, index, lines):
    edited(SHOP, tmp_path, "schema.xml", WRITER, WRITER + WRITER.replace("east", "spare"))
    (tmp_path / "dnindex.properties").write_text(f"#update\r\neast={index}\r\nwest=0\r\n")
    problems = load_layout(tmp_path).problems
    assert [each.source.line for each in problems if each.code == "switched-writer"] == lines
