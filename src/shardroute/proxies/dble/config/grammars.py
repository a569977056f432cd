"""What the XML schemas of 3.x and the DTDs of 2.x allow."""

from shardroute.proxies.dble import releases
from shardroute.proxies.loading.grammar import TEXT, Grammar, Tag
from shardroute.proxies.loading.installation import Installation, Release
from shardroute.proxies.loading.table_rules import RULE_TAGS


def _grammar(root: str, children: str, tags: dict[str, Tag], dtd: str = "") -> Grammar:
    tags = {f"dble:{root}": Tag(children, "version?"), **tags}
    return Grammar("dble", f"dble:{root}", "http://dble.cloud/", tags, dtd)


_ANY_TABLE = "name sqlMaxLimit?:int specifyCharset?:boolean"
_NODE = Tag("", "name dbGroup database")
_PROPERTY = Tag(TEXT, "name")

SHARDING = _grammar(
    "sharding",
    "schema* shardingNode* apNode* function*",
    {
        "schema": Tag(
            "shardingTable|globalTable|singleTable*",
            "name sqlMaxLimit?:int shardingNode? function? logicalCreateADrop?:boolean apNode?",
        ),
        "shardingTable": Tag(
            "childTable*",
            f"{_ANY_TABLE} shardingNode shardingColumn function sqlRequiredSharding?:boolean "
            "incrementColumn?",
        ),
        "childTable": Tag("childTable*", f"{_ANY_TABLE} joinColumn parentColumn incrementColumn?"),
        "globalTable": Tag("", f"{_ANY_TABLE} shardingNode cron? checkClass?"),
        "singleTable": Tag("", f"{_ANY_TABLE} shardingNode"),
        "shardingNode": _NODE,
        "apNode": _NODE,
        "function": Tag("property*", "name class"),
        "property": _PROPERTY,
    },
)
DB = _grammar(
    "db",
    "dbGroup*",
    {
        "dbGroup": Tag(
            "heartbeat dbInstance+",
            "name:token rwSplitMode:count delayThreshold?:int delayPeriodMillis?:int "
            "delayDatabase? disableHA?:boolean",
        ),
        "heartbeat": Tag(TEXT, "errorRetryCount?:int timeout?:count keepAlive?:int"),
        "dbInstance": Tag(
            f"property* {TEXT}",
            "name:token url user password maxCon:count minCon:count primary?:boolean id? "
            "readWeight?:count usingDecrypt?:boolean disabled?:boolean databaseType? dbDistrict? "
            "dbDataCenter?",
        ),
        "property": _PROPERTY,
    },
)
RULE = _grammar("rule", "tableRule* function*", RULE_TAGS, "rule.dtd")


def schema_grammar(installation: Installation) -> Grammar:
    """Of 2.x. Where the release is not known, it allows what any of them does."""

    def until(release: Release, text: str) -> str:
        return text if installation.is_release_assumed or installation.release < release else ""

    any_table = "cacheKey?:token incrementColumn?:token needAddLimit?:token "
    any_table += until(releases.CACHE_KEY, "primaryKey?:token autoIncrement?:token")
    server = "host:token url user password weight?:int id? usingDecrypt? disabled?"
    tags = {
        "schema": Tag(
            "table*",
            "name:token dataNode? sqlMaxLimit?:int " + until(releases.RULE_FILE, "checkSQLschema?"),
        ),
        "table": Tag(
            "childTable*",
            f"name dataNode rule?:token ruleRequired?:token type?:token {any_table} "
            "globalCheck?:token globalCheckClass?:token cron?",
        ),
        "childTable": Tag("childTable*", f"name:token joinKey:token parentKey:token {any_table}"),
        "dataNode": Tag("", "name dataHost database"),
        "dataHost": Tag(
            "heartbeat writeHost" + until(releases.ONE_WRITE_HOST, "+"),
            "name:token balance:int maxCon:int minCon:int slaveThreshold?:int keepOrig? "
            f"tempReadHostAvailable? {until(releases.ONE_WRITE_HOST, 'switchType?:int')} "
            + until(releases.RULE_FILE, "writeType? dbDriver? dbType?"),
        ),
        "heartbeat": Tag(TEXT, "errorRetryCount?:int timeout?:int"),
        "writeHost": Tag("readHost*", server),
        "readHost": Tag("", server),
    }
    return _grammar("schema", "schema* dataNode* dataHost*", tags, "schema.dtd")
