"""Raw text on its way to the nodes' files. One file is open at a time, however many nodes."""

from collections.abc import Iterable
from pathlib import Path

from shardroute.dumps.commands import Command
from shardroute.dumps.text import to_bytes
from shardroute.jobs.split.folder import REJECTS, partial
from shardroute.jobs.split.manifest import Manifest
from shardroute.model.layout import DataNode

Piece = bytes | memoryview

# Each flush opens every file, so more nodes get more room.
_BYTES_A_NODE = 32 * 1024
_LEAST_BYTES = 4 * 1024 * 1024
_MOST_BYTES = 32 * 1024 * 1024
_PIECE_OVERHEAD = 48
_REASON_CHARACTERS = 400


class Output:
    """With no `staging` folder, nothing is written."""

    def __init__(self, manifest: Manifest, staging: Path | None) -> None:
        self.manifest = manifest
        self.nodes: list[DataNode] = list(manifest.files)
        self.staging = staging
        self._pieces: dict[str, list[Piece]] = {node.name: [] for node in self.nodes}
        self._rejects: list[Piece] = []
        self._started: set[str] = set()
        self._buffered = 0
        self._room = min(max(len(self.nodes) * _BYTES_A_NODE, _LEAST_BYTES), _MOST_BYTES)

    def write(self, nodes: Iterable[DataNode], raw: str) -> None:
        data = to_bytes(raw)
        for node in nodes:
            self._add(self._pieces[node.name], data)

    def write_to(self, node: str, raw: str) -> None:
        self.write_data(node, to_bytes(raw))

    def write_data(self, node: str, data: Piece) -> None:
        self._add(self._pieces[node], data)

    def write_setting(self, raw: str) -> None:
        """Rejects get it too, so that they can be mended and split in their turn."""
        self.write(self.nodes, raw)
        self._add(self._rejects, to_bytes(raw))

    def reject(self, file: str, line: int, reason: str, pieces: list[Piece]) -> None:
        cited = f"{file}:{line}: {reason[:_REASON_CHARACTERS]}"
        self.manifest.note_reject(cited)
        comment = cited if cited.isprintable() else repr(cited)[1:-1]
        for piece in f"-- {comment}\n".encode(), *pieces:
            self._add(self._rejects, piece)

    def reject_command(self, command: Command, reason: str) -> None:
        statement = command.statement
        if command.row_count:
            counts = self.manifest.counts(command.table, command.name)
            counts.read += command.row_count
            counts.rejected += command.row_count
        else:
            self.manifest.statements_rejected += 1
        sql = ended(statement.sql, statement.delimiter)
        self.reject(command.source.file, statement.line, reason, [to_bytes(sql)])

    def flush(self) -> None:
        for node, name in self.manifest.files.items():
            self._append(name, self._pieces[node.name])
        self._append(REJECTS, self._rejects)
        self._buffered = 0

    def _add(self, pieces: list[Piece], data: Piece) -> None:
        pieces.append(data)
        self._buffered += len(data) + _PIECE_OVERHEAD
        if self._buffered > self._room:
            self.flush()

    def _append(self, name: str, pieces: list[Piece]) -> None:
        if self.staging is not None and (pieces or name not in self._started):
            self._started.add(name)
            try:
                with partial(self.staging, name).open("ab") as file:
                    file.writelines(pieces)
            except OSError as error:
                raise OSError(
                    error.errno, error.strerror, str(self.staging.parent / name)
                ) from None
        pieces.clear()


def ended(sql: str, delimiter: str = ";") -> str:
    """A statement with its end. One that had a delimiter of its own keeps it."""
    if delimiter not in (";", "") and ";" in sql:
        delimiter = ";;" if delimiter == ";\n" else delimiter
        return f"DELIMITER {delimiter}\n{sql}\n{delimiter}\nDELIMITER ;\n"
    last_line = sql[sql.rfind("\n") + 1 :]
    return sql + ("\n;\n" if "--" in last_line or "#" in last_line else ";\n")
