"""Gather what in a query's shape can lead Mycat astray, for `blame` to choose from."""

from sqlglot import exp

from shardroute.proxies.mycat.prediction.blame import Suspects
from shardroute.proxies.mycat.prediction.faults import Cause
from shardroute.proxies.mycat.prediction.query_reader import QueryReader, SeenTable
from shardroute.proxies.mycat.prediction.terms import term_of
from shardroute.proxies.mycat.prediction.walk import NO_TABLE, SeenComparison, Walk

FIRST_TABLE = "it routes an UPDATE by its first table alone"
_MAX_TERMS = 100  # to choose the one at fault from
_CHILD_ARM = Cause(
    "once an arm of OR names a child table's join key, it skips the arms to the left of that",
    "put the arms that name the join key first",
)
_LOST_ARMS = Cause(
    "it loses conditions when it multiplies out several ORs",
    "write the ORs as one flat list, with no OR inside an arm, or use IN",
)
_COMMON_NODES = Cause(
    "this release takes the nodes that all the tables have in common, even in a UNION",
    "query each table by itself",
)
_AFTER_OR = Cause("this release forgets the comparisons after an OR", "compare the key first")
_JOINED_UPDATE = Cause(
    f"{FIRST_TABLE}, and knows neither the aliases nor ON",
    "give the first table no alias, and qualify its key by its name",
)
_OTHER_SCHEMA = Cause(
    "it does not narrow a table that is written with its schema's name",
    "USE the schema, and leave its name out",
)


def suspects_of(
    tree: exp.Expr, walk: Walk, reader: QueryReader, on_keys: list[SeenComparison]
) -> Suspects:
    suspects, sources = Suspects(), reader.sources
    ranked = sorted(on_keys, key=lambda one: not (one.spot.place and one.spot.place.is_sure))
    for comparison in ranked[:_MAX_TERMS]:
        suspects.terms.append(term := term_of(comparison, walk.spelling))
        term.placer = sources[comparison.entry.table].placer
    is_joined_update = isinstance(tree, exp.Update) and tree.this.args.get("joins")
    suspects.is_simple = len(walk.mentions) == 1 and not walk.subqueries and not is_joined_update
    suspects.placer = sources[0].placer
    if walk.drops_conditions or (reader.thins_branches and reader.split.multiplies()):
        suspects.likely = _LOST_ARMS
    elif reader.split.nested and any(sources[one.entry.table].is_child for one in on_keys):
        suspects.likely = _CHILD_ARM
    elif reader.intersects and len({one.entry.table for one in on_keys}) > 1:
        suspects.likely = _COMMON_NODES
    if is_joined_update:
        suspects.widening = _JOINED_UPDATE
    elif any(entry.is_key for entry in walk.forgotten):
        suspects.widening = _AFTER_OR
    elif any("." in name for name in walk.tables):
        suspects.widening = _OTHER_SCHEMA
    else:
        suspects.widening = _stray_key(walk, sources)
    return suspects


def _stray_key(walk: Walk, sources: list[SeenTable]) -> Cause | None:
    keys = {key for one in sources if not one.placed.is_global for key in one.placed.table.keys}
    for one in walk.comparisons:
        if one.is_guess and not one.entry.is_key and one.column.name.lower() in keys:
            owner = "no table" if one.owner == NO_TABLE else f"`{one.owner}`, seen last"
            cause = f"it gives `{one.column.name}` to {owner}"
            return Cause(cause, "qualify the key with its table's name or alias")
    return None
