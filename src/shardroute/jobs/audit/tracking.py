"""Follow USE and CREATE TABLE ahead of the workers, so that any of them can take any batch."""

# mypyc: compile

import re
from typing import Final

from shardroute.jobs.audit.counting import Follower
from shardroute.model.errors import RouteError
from shardroute.planning.catalog import Definitions
from shardroute.readers.entries import Batch, first_word
from shardroute.router import Router
from shardroute.sql import lexer

_MAY_CHANGE: Final = re.compile(r"(?:USE|CREATE|ALTER|DROP|RENAME)\b|/\*", re.IGNORECASE)


class Tracker:
    def __init__(self, router: Router, definitions: Definitions) -> None:
        self._follower: Final = Follower(router)
        self._start: Final = (router.schema, definitions)
        self.start_file()

    def start_file(self) -> None:
        self._follower.resume(*self._start)

    def pass_through(self, batch: Batch) -> tuple[str, Definitions]:
        """The schema and definitions with which the batch begins."""
        session = self._follower.session
        state = session.schema, session.catalog.definitions
        for at, text in enumerate(batch.texts):
            if _may_change_session(text) and at not in batch.faults:
                self._follow(text, batch.contexts[at])
        return state

    def _follow(self, text: str, context: object) -> None:
        if context is not None:
            self._follower.forget_database()
            self._follower.enter(context)
        try:
            self._follower.session.route(text)
        except RouteError:
            return  # the worker will meet it too, and count it


def _may_change_session(text: str) -> bool:
    start = first_word(text)
    first = lexer.char_at(text, start) | lexer.LOWER_CASE
    second = lexer.char_at(text, start + 1) | lexer.LOWER_CASE
    is_common = first == ord("s") or first == ord("i") or second == ord("p") or second == ord("o")
    return not is_common and _MAY_CHANGE.match(text, start) is not None
