"""Large statements route, and absurd ones are refused, in a process capped at 1 GB."""

import json
import subprocess
import sys

import pytest

from samples import SHOP

SCRIPT = """
import json, resource, sys
from shardroute import RouteError, Router
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
router = Router.from_mycat(sys.argv[1], schema="shop")
where = "SELECT a FROM users WHERE "
for source in json.load(sys.stdin):
    try:
        route = router.route(eval(source))
        route.findings, route.reason
        print(" ".join(target.node for target in route.targets) or "none", flush=True)
    except RouteError as error:
        print(error.code, flush=True)
"""
ALL = "dn1 dn2 dn3 dn4"
STATEMENTS = {
    "where + ' OR '.join(f'id = {4 * n}' for n in range(5000))": "dn1",
    "where + ' AND '.join(f'id <> {n}' for n in range(5000)) + ' AND id IN (1, 5001)'": "dn2",
    "where + ' AND '.join(f'(id = 5 OR id = {n})' for n in range(60))": "dn2",
    "where + ' AND '.join(f'(id = {n} OR a = {n})' for n in range(60))": ALL,
    "where + ' XOR '.join(['id = 5'] * 200)": ALL,
    "where + 'id IN (' + ','.join(str(4 * n + 1) for n in range(200_000)) + ')'": "dn2",
    "where + '(id, a) IN (' + ','.join(f'({4 * n}, 1)' for n in range(5000)) + ')'": "dn1",
    "where + 'id = ' + '+'.join(['1'] * 5000)": ALL,
    "where + '(' * 30 + 'id = 5' + ')' * 30": "dn2",
    "where + 'id = ' + '9' * 10_000": ALL,
    "' UNION ALL '.join([where + 'id = 5'] * 1000)": "dn2",
    "'SELECT 1 FROM users t' + ''.join(f' JOIN users t{n} ON t{n}.id = t.id' for n in range(60))"
    " + ' WHERE t.id = 5'": "dn2",
    "'INSERT INTO users (id, a) VALUES '"
    " + ','.join(f'({n}, {\"x\" * 4000!r})' for n in range(2000))": ALL,
    "where + '(' * 100_000 + 'id = 5' + ')' * 100_000": "too-large",
    "where + 'NOT ' * 100_000 + 'id = 5'": "too-large",
    "where + 'id = ' + '- ' * 100_000 + '5'": "too-large",
    "where + 'CASE WHEN ' * 10_000 + '1' + ' THEN 1 END' * 10_000": "too-large",
    "where + '@a := ' * 50_000 + '1'": ALL,
    **{
        f"where + '{call}(' * 40 + '1' + '{end})' * 40": ALL
        for call, end in [("DATE", ""), ("CHAR", ""), ("INTERVAL", ", 1"), ("CAST", " AS CHAR")]
    },
    "where + 'BINARY (' * 40 + '1' + ')' * 40": ALL,
    "'CREATE ' + 'DEFINER=a@b@c@d ' * 30": "syntax",
    "' ' * 200_000 + 'oops'": "syntax",
    "'INSERT INTO tickets (id) VALUES (0x' + 'ab' * 2000 + ')'": "bad-key",
    "'INSERT INTO users (id) VALUES (' + '(' * 100_000 + '5' + ')' * 100_001": "too-large",
    "'SELECT 1 FROM users' + ' JOIN users' * 40": "too-large",
    "where + 'a = b OR ' * 150_000 + '1'": "too-large",
    "'WITH c0 AS (SELECT 1 FROM users)' + ''.join(f', c{n + 1} AS (SELECT 1 FROM c{n} a, c{n} b)'"
    " for n in range(40)) + ' SELECT 1 FROM c40'": "too-large",
    "' ' * 129 * 2**20": "too-large",
}


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_large_and_absurd_statements():
    command = [sys.executable, "-c", SCRIPT, str(SHOP)]
    done = subprocess.run(command, input=json.dumps([*STATEMENTS]), capture_output=True, text=True)
    assert dict(zip(STATEMENTS, done.stdout.splitlines(), strict=False)) == STATEMENTS, done.stderr
