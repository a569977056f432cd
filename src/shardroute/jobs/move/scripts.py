"""The files to load: each node's statements in order, behind its guard."""

import shutil
from pathlib import Path

from shardroute.dumps.blocks import Heading
from shardroute.jobs.census.inventory import PhysicalTable
from shardroute.jobs.move import fates, guards
from shardroute.jobs.move.folder import COPY, DELETE, FOLDERS, GONE
from shardroute.jobs.move.guards import Check
from shardroute.jobs.move.manifest import Script
from shardroute.jobs.move.nodes import MovingCluster
from shardroute.jobs.move.statements import Batch
from shardroute.jobs.split.folder import file_names
from shardroute.jobs.split.output import ended
from shardroute.model.layout import DataNode
from shardroute.sql.shapes import quoted

_PURPOSES = {
    COPY: "Copies rows to {}. It changes no row that is there, and may be loaded again.",
    DELETE: "Deletes from {} the rows that the dumps show at their homes. It may be loaded again.",
    GONE: "Deletes from {} rows that NO OTHER NODE HAS. Load it only if they were deleted at home.",
}
# For a dump that names none, by Python's name for its encoding.
_CHARSETS = {"utf-8": "utf8mb4", "cp1252": "latin1", "iso8859-1": "latin1", "shift_jis": "sjis"}
_HELD_BYTES = 8 * 1024 * 1024


class _Script:
    def __init__(self) -> None:
        self.parts: dict[int, Path] = {}  # by turn
        self.tables: dict[str, None] = {}  # those that it changes
        self.origins: set[int] = set()  # the nodes of its rows' twins
        self.created: list[str] = []
        self.settings = b""


class Scripts:
    def __init__(self, cluster: MovingCluster, scratch: Path) -> None:
        self._cluster = cluster
        self._scratch = scratch
        self._scripts: dict[tuple[str, DataNode], _Script] = {}
        self._pieces: dict[Path, list[bytes]] = {}
        self._held = self._part_count = 0
        self._witnesses: dict[tuple[int, int], list[tuple[str, bytes]]] = {}  # by node and kind
        self._tables: dict[DataNode | None, set[str]] = {}  # that each node has, or will have

    def note_table(self, physical: PhysicalTable) -> None:
        self._tables.setdefault(physical.node, set()).add(physical.name)

    def create(self, physical: PhysicalTable, statement: str) -> None:
        self._script(COPY, physical).created.append(ended(statement))
        self.note_table(physical)

    def copy(self, home: PhysicalTable, origin: DataNode, heading: Heading, batch: Batch) -> None:
        script, settings = self._script(COPY, home), _settings(heading)
        script.origins.add(origin.order)
        if settings != script.settings:
            script.settings = settings
            self._add(script, 0, settings)
        columns = ", ".join(map(quoted, heading.columns))
        head = f"INSERT IGNORE INTO {quoted(home.name)} ({columns}) VALUES\n"
        self._add(script, 0, head.encode(heading.codec, "surrogateescape"), batch.sql, b";\n")

    def find(self, fate: int, physical: PhysicalTable, depth: int, batch: Batch) -> None:
        """Take the condition that finds some rows with that fate."""
        assert physical.node is not None
        if fate in (fates.WITNESS, fates.SOLE_WITNESS):
            kind = physical.node.order, fate
            self._witnesses.setdefault(kind, []).append((physical.name, batch.sql))
            return
        script = self._script(DELETE if fate == fates.DELETED else GONE, physical)
        head = f"DELETE FROM {quoted(physical.name)} WHERE {guards.PASSED} AND ".encode()
        self._add(script, -depth, head, batch.sql, b";\n")

    def write(self, staging: Path, deleted_for: set[tuple[int, int]]) -> list[Script]:
        self._flush()
        homes: dict[int, set[int]] = {}
        for order, home in deleted_for:
            homes.setdefault(order, set()).add(home)
        written = []
        for folder in FOLDERS:
            nodes = sorted(
                (n for kind, n in self._scripts if kind == folder), key=lambda n: n.order
            )
            labels = [
                n if folder == COPY else n._replace(name=self._cluster.label(n)) for n in nodes
            ]
            for node, name in zip(nodes, file_names(labels).values(), strict=True):
                script = self._scripts[folder, node]
                script.origins |= set() if folder == COPY else homes.get(node.order, set())
                (staging / folder).mkdir(exist_ok=True)
                with (staging / folder / name).open("wb") as file:
                    file.write(self._head(folder, node, script))
                    for _, part in sorted(script.parts.items()):
                        with part.open("rb") as statements:
                            shutil.copyfileobj(statements, file)
                        part.unlink()
                label = self._cluster.label(node)
                written.append(Script(f"{folder}/{name}", label, node.address, node.database))
        return written

    def _head(self, folder: str, node: DataNode, script: _Script) -> bytes:
        label = self._cluster.label(node)
        where = f"{label} (database {node.database} on {node.address or node.host})"
        event = "INSERT" if folder == COPY else "DELETE"
        checks = [self._name_check(node)]
        sole, shared = (
            self._witnesses.get((node.order, kind)) for kind in (fates.SOLE_WITNESS, fates.WITNESS)
        )
        if own := sole or shared:
            fault = f"this database lacks rows that the dump of {label} has"
            checks.append((b"NOT " + guards.has_any(own), fault))
        if script.tables:
            fault = f"{event} triggers would fire: drop them for the move"
            checks.append((guards.has_trigger(event, script.tables), fault))
        others = [
            witness
            for order in sorted(script.origins - {node.order})
            for witness in self._witnesses.get((order, fates.SOLE_WITNESS), ())
            if witness[0] in self._tables.get(node, ())
        ]
        later = [(guards.has_any(others), f"this database has rows of another node than {label}")]
        return b"".join(
            [
                guards.opening([_PURPOSES[folder].format(where), "Written by shardroute move."]),
                guards.guard(checks),
                "".join(script.created).encode(errors="surrogateescape"),
                guards.guard(later if others else [], follows_another=True),
            ]
        )

    def _name_check(self, node: DataNode) -> Check:
        cluster = self._cluster
        fault = f"this file is for {cluster.label(node)} in database {node.database}"
        own = {node.database, cluster.dumped_database(node)} - {""}
        if node not in cluster.paths and cluster.is_rehearsal:
            others = {n.database for each in cluster.layouts for n in each.nodes} - own
            others |= {cluster.dumped_database(other) for other in cluster.paths}
            return guards.in_database(sorted(others)), fault
        return b"NOT " + guards.in_database(sorted(own)), fault

    def _script(self, folder: str, physical: PhysicalTable) -> _Script:
        assert physical.node is not None
        if (folder, physical.node) not in self._scripts:
            self._scripts[folder, physical.node] = _Script()
        script = self._scripts[folder, physical.node]
        script.tables[physical.name] = None
        return script

    def _add(self, script: _Script, turn: int, *pieces: bytes) -> None:
        if turn not in script.parts:
            self._part_count += 1
            script.parts[turn] = self._scratch / f"statements-{self._part_count}"
        self._pieces.setdefault(script.parts[turn], []).extend(pieces)
        self._held += sum(map(len, pieces))
        if self._held > _HELD_BYTES:
            self._flush()

    def _flush(self) -> None:
        for path, pieces in self._pieces.items():
            with path.open("ab") as file:
                file.writelines(pieces)
        self._pieces.clear()
        self._held = 0


def _settings(heading: Heading) -> bytes:
    """Those under which a server reads the rows as they were dumped."""
    charset = heading.charset or _CHARSETS.get(heading.codec, heading.codec)
    zone = guards.text(heading.time_zone) if heading.time_zone else "DEFAULT"
    # The client must know where a character ends too, if its second byte can be a backslash.
    client = f"/*!\\C {charset} */;\n" if heading.leads else ""
    return f"{client}SET NAMES {guards.text(charset)};\nSET SESSION time_zone = {zone};\n".encode()
