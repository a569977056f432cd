"""The recipes in docs/python.md, against a server."""

import re

import pytest
import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Session, mapped_column

from samples import ROOT, SHOP
from shardroute import Router

RECIPES = {}
for block in re.findall(
    r"^```python\n(.*?)^```", (ROOT / "docs/python.md").read_text("utf-8"), re.M | re.S
):
    exec(block, RECIPES)
no_scatter = RECIPES["no_scatter"]


@pytest.fixture
def router():
    return Router.from_mycat(SHOP, "shop")


def database(mariadb, name):
    connection = mariadb.connect()
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE DATABASE {name}")
        connection.select_db(name)
        cursor.execute("CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(20))")
    return connection


def test_a_bulk_load_puts_each_row_on_its_node(mariadb, router):
    connections = {f"dn{n}": database(mariadb, f"bulk_{n}") for n in (1, 2, 3, 4)}
    rows = [(key, f"{key}% 'off'") for key in range(40)]
    RECIPES["bulk_load"](router, connections, "INSERT INTO users (id, name) VALUES (%s, %s)", rows)
    for remainder, connection in enumerate(connections.values()):
        with connection, connection.cursor() as cursor:
            cursor.execute("SELECT id, name FROM users ORDER BY id")
            assert list(cursor.fetchall()) == rows[remainder::4]


class Base(DeclarativeBase):
    pass


class User(Base):
    __tablename__ = "users"
    id = mapped_column(sa.Integer, primary_key=True)
    name = mapped_column(sa.String(20))


def test_the_fixture_fails_only_the_query_that_scatters(mariadb):
    engine = sa.create_engine("mysql+pymysql://", creator=lambda: database(mariadb, "orm"))
    with Session(engine) as session:
        session.add_all([User(id=5, name="Ada"), User(id=6, name="Bo")])
        session.commit()
        by_key = sa.select(User.name).where(User.id.in_([5, 7]), User.name.like("A%"))
        assert session.scalars(by_key).all() == ["Ada"]
        with pytest.raises(pytest.fail.Exception, match="no condition on `id`"):
            session.scalars(sa.select(User).where(User.name == "Bo"))
    engine.dispose()
