"""What Mycat does to a statement besides routing it and merging its rows."""

import shutil

import pytest

from configs import document
from samples import SHOP
from shardroute import Router

SHOP_ROUTER = Router.from_mycat(SHOP, "shop", "UTC", mycat_version="1.6.7.6")


def findings(sql, router=SHOP_ROUTER):
    found = router.route(sql).findings
    return {each.code.removeprefix("mycat-"): each for each in found if "mycat-" in each.code}


def changed_shop(folder, changes=(), **system):
    shutil.copytree(SHOP, folder, dirs_exist_ok=True)
    text = (folder / "schema.xml").read_text(encoding="utf-8")
    for old, new in changes:
        text = text.replace(old, new)
    (folder / "schema.xml").write_text(text, encoding="utf-8")
    settings = "".join(f'<property name="{k}">{v}</property>' for k, v in system.items())
    login = '<property name="password">p</property><property name="schemas">shop</property>'
    body = f'<system>{settings}</system><user name="app">{login}</user>'
    (folder / "server.xml").write_text(document("server", body), encoding="utf-8")
    return Router.from_mycat(folder, "shop", "UTC", mycat_version="1.6.7.6")


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    changes = [
        ('name="shop"', 'name="shop" sqlMaxLimit="100"'),
        ('name="wallets"', 'name="wallets" needAddLimit="false"'),
        ('name="countries"', 'name="countries" primaryKey="id"'),
    ]
    return changed_shop(tmp_path_factory.mktemp("limited"), changes)


@pytest.mark.parametrize(
    ("sql", "is_cut"),
    [
        ("SELECT * FROM users", True),
        ("SELECT * FROM orders WHERE user_id = 5", True),
        ("SELECT * FROM users WHERE id > 5", True),
        ("SELECT * FROM countries WHERE id = 5", True),
        ("SELECT * FROM unlisted", True),
        ("SELECT * FROM users LIMIT 500", False),
        ("SELECT * FROM users WHERE id IN (5, 6)", False),
        ("SELECT * FROM wallets", False),
        ("SELECT * FROM users u JOIN orders o ON o.user_id = u.id", False),
        ("DELETE FROM users", False),
    ],
)
def test_sql_max_limit_cuts_a_query_of_one_table(limited, sql, is_cut):
    finding = findings(sql, limited).get("adds-limit")
    assert ("adds LIMIT 100," in finding.message) if is_cut else finding is None
    assert "adds-limit" not in findings(sql)


def test_sql_max_limit_cuts_partial_groups_too(limited):
    sql = "SELECT age, COUNT(*) AS n FROM users GROUP BY age ORDER BY n DESC"
    assert findings(sql) == {}
    assert findings(sql, limited).keys() == {"adds-limit", "wrong-result"}


@pytest.mark.parametrize(
    ("sql", "is_missed"),
    [
        ("SELECT * FROM orders WHERE NOT id = 101", True),
        ("SELECT * FROM orders WHERE NOT id = ? AND total > 0", True),
        ("SELECT SUM(IF(id = 101, 0, total)) FROM orders", True),
        ("SELECT id + 1 AS id FROM orders WHERE id = 106", True),
        ("SELECT * FROM orders WHERE id = 101", False),
        ("SELECT * FROM orders WHERE id <> 101", False),
        ("SELECT * FROM orders WHERE NOT id = 101 AND status = 'new'", False),
        ("SELECT * FROM orders WHERE NOT id = 101 OR total > 0", False),
        ("UPDATE orders SET total = 0 WHERE NOT id = 101", False),
    ],
)
def test_the_primary_key_cache_misses_rows(sql, is_missed):
    assert ("misses-rows" in findings(sql)) == is_missed


@pytest.mark.parametrize(
    ("sql", "code", "severity"),
    [
        ("CREATE UNIQUE INDEX i2 ON users (email)", "rejects", "warning"),
        ("ALTER TABLE users ADD x INT", "rejects", "warning"),
        ("ALTER TABLE USERS ADD x CHAR(3) DEFAULT 'new'", "wrong-result", "error"),
        ("RENAME TABLE users TO people", "misses-rows", "error"),
    ],
)
def test_ddl_goes_wrong_unless_a_hint_leads_it(sql, code, severity):
    assert {code: each.severity for code, each in findings(sql).items()} == {code: severity}
    assert findings(f"/*!mycat:sql=SELECT * FROM users*/ {sql}") == {}


def test_ddl_that_is_in_capitals_already_is_unharmed():
    for default, codes in [("NEW", set()), ("new", {"wrong-result"})] * 2:
        assert findings(f"ALTER TABLE USERS ADD x CHAR(3) DEFAULT '{default}'").keys() == codes


@pytest.mark.parametrize(
    ("sql", "codes"),
    [
        ('UPDATE users SET email = "a@shop.com" WHERE id = 5', {"wrong-result"}),
        ('INSERT INTO users (id, email) VALUES (5, "mySHOP.com")', {"wrong-result"}),
        ("UPDATE users SET email = 'a@shop.com' WHERE id = 5", set()),
        ("SELECT workshop.id FROM users workshop", {"rejects"}),
    ],
)
def test_the_schemas_name_is_deleted_wherever_it_stands(sql, codes, tmp_path):
    assert findings(sql).keys() == codes
    unchecked = changed_shop(tmp_path, [('checkSQLschema="true"', 'checkSQLschema="false"')])
    assert findings(sql, unchecked) == {}


@pytest.mark.parametrize(
    ("sql", "is_refused"),
    [
        ("UPDATE users SET age = 1 WHERE id IN (5, 6)", True),
        ("INSERT INTO users (id) VALUES (5), (6)", True),
        ("DELETE FROM clicks", True),
        ("SELECT * FROM users FOR UPDATE", True),
        ("UPDATE users SET age = 1 WHERE id IN (1, 5)", False),
        ("UPDATE countries SET name = 'x'", False),
        ("SELECT * FROM users", False),
    ],
)
def test_server_xml_can_refuse_distributed_transactions(sql, is_refused, tmp_path):
    strict = changed_shop(tmp_path, handleDistributedTransactions=1)
    assert ("rejects" in findings(sql, strict)) == is_refused
    assert "rejects" not in findings(sql)


@pytest.mark.parametrize(
    ("sql", "is_refused"),
    [
        ("SELECT 1 FROM users u JOIN notes n ON n.id = u.id", True),
        ("SELECT 1 FROM users JOIN wallets ON wallets.user_id = users.id", True),
        ("SELECT 1 FROM users WHERE id IN (SELECT id FROM notes)", True),
        ("SELECT 1 FROM users JOIN notes ON notes.id = users.id", False),
        ("SELECT 1 FROM users u JOIN orders o ON o.user_id = u.id", False),
    ],
)
def test_server_xml_can_demand_a_condition_between_keys(sql, is_refused, tmp_path):
    strict = changed_shop(tmp_path, subqueryRelationshipCheck="true")
    assert (strict.route(sql).mycat.outcome == "rejects") == is_refused
    assert SHOP_ROUTER.route(sql).mycat.outcome == "routes"
