"""Which kind of key column serves a rule, by what it reads and what the column is declared as."""

# mypyc: compile

from shardroute.model.algorithm import KeyType
from shardroute.placement.abilities import refusing_guesses
from shardroute.placement.keys.columns import KeyColumn, KeySpec
from shardroute.placement.keys.dates import DateColumn
from shardroute.placement.keys.numbers import DecimalColumn, NumberColumn
from shardroute.placement.keys.texts import CaselessColumn, TextColumn
from shardroute.sql.collations import collation_of
from shardroute.sql.definitions import Holds


def key_column(spec: KeySpec) -> KeyColumn:
    algorithm = spec.rule.algorithm
    if algorithm.key_type is KeyType.DATE:
        return DateColumn(
            spec, refusing_guesses(algorithm) if spec.layout.refuses_guesses else algorithm
        )
    declared = spec.declared
    if declared is None:
        return TextColumn(spec) if algorithm.key_type is KeyType.TEXT else NumberColumn(spec)
    if declared.holds is Holds.NUMBER:
        is_whole = declared.scale == 0 and not declared.is_float
        return NumberColumn(spec) if is_whole else DecimalColumn(spec)
    is_caseless = collation_of(declared).ignores_case and not spec.layout.exact_text
    return CaselessColumn(spec) if is_caseless else TextColumn(spec)
