"""What Mycat's DTDs allow, with the numbers that its loaders insist on."""

from shardroute.proxies.loading.grammar import TEXT, Grammar, Tag
from shardroute.proxies.loading.table_rules import RULE_TAGS

_NAMESPACE = "http://io.mycat/"
_ANY_TABLE = "primaryKey?:token autoIncrement?:token needAddLimit?:token"
_ANY_SERVER = "host:token url user password usingDecrypt?"
_PROPERTIES = {
    "property": Tag(f"bean* {TEXT}", "name:token"),
    "bean": Tag("property*", "name?:token class?:token"),
}

SCHEMA = Grammar(
    "Mycat",
    "mycat:schema",
    _NAMESPACE,
    {
        "mycat:schema": Tag("schema* dataNode* dataHost*"),
        "schema": Tag(
            "table*",
            "name:token checkSQLschema?:token dataNode? randomDataNode? sqlMaxLimit?:int "
            "needSupportMultiDBType?",
        ),
        "table": Tag(
            "childTable*",
            f"name nameSuffix? dataNode rule?:token ruleRequired?:token subTables? {_ANY_TABLE} "
            "type?:token splitTableNames?:token fetchStoreNodeByJdbc?:token",
        ),
        "childTable": Tag("childTable*", f"name:token joinKey:token parentKey:token {_ANY_TABLE}"),
        "dataNode": Tag("", "name dataHost database"),
        "dataHost": Tag(
            "heartbeat connectionInitSql* writeHost+",
            "name:token maxCon:int minCon:int balance:int dbType dbDriver balanceType?:int "
            "maxRetryCount?:int writeType?:int switchType?:int notSwitch? slaveThreshold?:int "
            "tempReadHostAvailable?:int filters? logTime?:int slaveIDs?",
        ),
        "heartbeat": Tag(TEXT),
        "connectionInitSql": Tag(TEXT),
        "writeHost": Tag("readHost*", f"{_ANY_SERVER} checkAlive?"),
        "readHost": Tag("", f"{_ANY_SERVER} weight?:int"),
    },
    "schema.dtd",
)
RULE = Grammar(
    "Mycat",
    "mycat:rule",
    _NAMESPACE,
    {"mycat:rule": Tag("tableRule* function*"), **RULE_TAGS, **_PROPERTIES},
    "rule.dtd",
)
