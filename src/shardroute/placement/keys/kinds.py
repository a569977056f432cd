"""Which kind of key column serves a rule, by what it reads and what the column is declared as."""

# mypyc: compile

from shardroute.model.algorithm import KeyType
from shardroute.placement.keys.columns import KeyColumn, KeySpec
from shardroute.placement.keys.dates import DateColumn
from shardroute.placement.keys.numbers import NumberColumn, TextColumn
from shardroute.sql.definitions import Holds


def key_column(spec: KeySpec) -> KeyColumn:
    algorithm = spec.rule.algorithm
    if algorithm.key_type is KeyType.DATE:
        return DateColumn(spec, algorithm)
    if spec.declared is None:
        is_number = algorithm.key_type is not KeyType.TEXT
    else:
        is_number = spec.declared.holds is Holds.NUMBER
    return NumberColumn(spec) if is_number else TextColumn(spec)
