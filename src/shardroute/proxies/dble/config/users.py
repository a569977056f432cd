"""user.xml of 3.x: what dble demands of its users before it starts."""

from collections.abc import Mapping

from shardroute.model.layout import ConfigLine, Schema
from shardroute.proxies.dble import releases
from shardroute.proxies.dble.config.grammars import USER
from shardroute.proxies.loading.installation import Installation
from shardroute.proxies.loading.names import split
from shardroute.proxies.loading.nodes import Nodes
from shardroute.proxies.loading.problems import Problems
from shardroute.proxies.loading.users import check_encrypted, check_granted, read_if_present
from shardroute.proxies.loading.xml import Element

_GROUP_ENGINES = {"rwSplitUser": "mysql", "analysisUser": "clickhouse"}


def check_user_file(
    installation: Installation, schemas: Mapping[str, Schema], nodes: Nodes, problems: Problems
) -> None:
    root = read_if_present(installation.folder.file("user.xml"), USER.root, problems)
    if root is None:
        return
    USER.check(root, problems)
    if not root.children("managerUser"):
        problems.error("missing-element", root.source, "there is no <managerUser>", "Add one.")
    seen: dict[str, ConfigLine] = {}
    for each in root.children():
        kind = "blacklist" if each.name == "blacklist" else "user"
        what = f"{kind} {each.get('name')}:{each.get('tenant')}".removesuffix(":")
        problems.unique(what, each.source, seen)
        if each.flag("usingDecrypt"):
            check_encrypted(each.get("password"), each.source, problems)
        check_granted(each.get("schemas"), each.source, schemas, problems)
    if installation.is_before(releases.USERS_CHECKED):
        return
    sharding_users = root.children("shardingUser", "hybridTAUser")
    for user in sharding_users:
        _check_privileges(user, problems)
    # With no such user, dble passes over sharding.xml.
    sharded = nodes.used_hosts() if sharding_users else set()
    for user in root.children(*_GROUP_ENGINES):
        if group := user.get("dbGroup"):
            nodes.check_host(group, user.source, engine=_GROUP_ENGINES[user.name])
        if group in sharded and user.name == "rwSplitUser":
            message = f"dbGroup {group} holds a shardingNode, so no rwSplitUser may have it"
            problems.error("wrong-host", user.source, message, "Name another dbGroup.")


def _check_privileges(user: Element, problems: Problems) -> None:
    granted = split(user.get("schemas").lower())
    for schema in user.descendants("schema"):
        if schema.get("name").lower() not in granted:
            message = f"schema {schema.get('name')!r} is not among those of user {user.get('name')}"
            problems.error("undefined-schema", schema.source, message, "Add it to the user's.")
