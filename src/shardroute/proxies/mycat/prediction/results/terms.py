"""Mycat groups and sorts by columns that it finds by name, and compares their bytes."""

from collections.abc import Iterator

from sqlglot import exp

from shardroute.model.findings import Finding
from shardroute.proxies.mycat.prediction.expressions import printed
from shardroute.proxies.mycat.prediction.faults import Cause, fails, wrong
from shardroute.proxies.mycat.prediction.results.blocks import Ties, aggregates_in
from shardroute.proxies.mycat.prediction.results.selection import Selection, SortTerm
from shardroute.proxies.mycat.prediction.results.traits import NUMBERS, ValueType

_MIXED_CASE = "if the text is in mixed case"
_NULLS = "if there are NULLs"
_NOT_NULL = "IFNULL(…, -999)"


def lookup_faults(selection: Selection, clause: str, terms: list[SortTerm]) -> Iterator[Finding]:
    found = [] if clause == "ORDER BY" else [term.found for term in terms if term.found]
    ties = Ties(selection.block, found)
    for term in terms:
        if term.found is None:
            yield fails(_not_found(clause, term))
            continue
        ties.add(term.found)
        if not ties.fix(term.meaning):
            cause = f"for `{term.written}` in {clause} it takes another column of the same name"
            yield wrong(Cause(cause, f"give each an alias of its own, and use those in {clause}"))


def _not_found(clause: str, term: SortTerm) -> Cause:
    cause = f"it looks for `{term.written}` of {clause} among the result's columns, by name"
    if isinstance(term.meaning, exp.Null):
        return Cause(cause, f"leave {clause} NULL out")
    if isinstance(term.meaning, exp.Avg):
        return Cause(cause, "sort by the average in the application")
    if clause == "DISTINCT":
        return Cause(cause, "give the item an alias without quotes")
    fix = f"select each term under an alias without quotes, and name that in {clause}"
    if isinstance(term.meaning, exp.Column) and term.meaning.parent_select is not None:
        is_selected = term.meaning.find_ancestor(exp.Order, exp.Group) is None
        if not is_selected and "`" not in term.written:
            return Cause(cause, fix, f"add `{term.written}` to the select list")
    return Cause(cause, fix)


def grouping_faults(selection: Selection, terms: list[SortTerm]) -> Iterator[Finding]:
    block = selection.block
    values = [term.meaning for term in terms]
    is_whole = block.are_whole(values) and not block.rolls_up
    ties = Ties(block, [value for value in values if not block.traits(value).ignores_case])
    for term in terms:
        traits = block.traits(term.meaning)
        if traits.ignores_case and not is_whole and not ties.fix(term.meaning):
            cause = f"it groups `{term.written}` by its bytes, so `new` and `NEW` stay apart"
            yield wrong(
                _by_key(selection, cause, term, sort_key(traits.type), "GROUP BY"), _MIXED_CASE
            )
        if traits.is_nullable and block.rolls_up:
            cause = f"it adds the total of ROLLUP to the group in which `{term.written}` is NULL"
            yield wrong(_by_key(selection, cause, term, _NOT_NULL, "GROUP BY"), _NULLS)


def sorting_faults(selection: Selection, terms: list[SortTerm]) -> Iterator[Finding]:
    ties = Ties(selection.block)
    open_items = [item.value for item in selection.items[::-1]]
    deciding = []  # the terms that have a tie to break
    for term in terms:
        while selection.is_distinct and open_items and ties.fix(open_items[-1]):
            open_items.pop()
        if open_items and not ties.are_broken() and not ties.fix(term.meaning):
            deciding.append(term)
        ties.add(term.meaning)
    for term in deciding:
        yield from _comparing(selection, term, term is not deciding[-1])


def _comparing(selection: Selection, term: SortTerm, has_next: bool) -> Iterator[Finding]:
    traits = selection.block.traits(term.meaning)
    if traits.type is ValueType.LONG_TEXT:
        cause = f"it does not sort by `{term.written}`, which is TEXT, BLOB or JSON"
        yield wrong(_by_key(selection, cause, term, sort_key(traits.type), "ORDER BY"))
    elif traits.type is ValueType.ENUM:
        fix = "select the ENUM plus 0 under an alias, and ORDER BY that"
        yield wrong(Cause(f"it sorts the ENUM `{term.written}` by its text", fix))
    elif traits.ignores_case:
        cause = f"it sorts `{term.written}` by its bytes, so `Zed` comes before `ada`"
        yield wrong(_by_key(selection, cause, term, sort_key(traits.type), "ORDER BY"), _MIXED_CASE)
    elif traits.is_nullable and has_next and traits.type in (*NUMBERS, ValueType.DATE):
        cause = f"two NULLs in `{term.written}` never tie, so it ignores the later terms for them"
        yield wrong(_by_key(selection, cause, term, _NOT_NULL, "ORDER BY"), _NULLS)


def sort_key(text: ValueType) -> str:
    """An expression whose bytes are in the order of the text that stands for its `…`."""
    if text is ValueType.LONG_TEXT:
        return "CAST(HEX(WEIGHT_STRING(LEFT(…, 60))) AS CHAR(255))"
    return "HEX(WEIGHT_STRING(…))"


def _by_key(selection: Selection, cause: str, term: SortTerm, key: str, clause: str) -> Cause:
    if aggregates_in(term.meaning) and not selection.block.has_whole_groups:
        return Cause(cause, "sort in the application")  # Mycat would not combine the key
    fix = f"select `{key} AS k`{', with a number below all others' * (key == _NOT_NULL)}"
    fix += f", and put k for that term in {clause}"
    if selection.is_distinct:
        fix = f"write DISTINCT as a GROUP BY, {fix}"
    # A select item cannot use another's alias.
    return Cause(cause, fix, fix.replace("…", printed(term.meaning, selection.spelling)))
