"""Files and standard input as text, gzipped or not."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import cast

from shardroute.model.errors import InputError

STDIN = "-"

_CHUNK_BYTES = 256 * 1024
_GZIP_MAGIC = b"\x1f\x8b"


def source_name(path: str) -> str:
    return "<stdin>" if path == STDIN else path


def read_chunks(
    path: str,
    encoding: str = "utf-8",
    keep_line_ends: bool = False,
    on_progress: Callable[[int], None] | None = None,
) -> Iterator[str]:
    """The text as it arrives, without a BOM. Raises InputError.

    Bytes that do not decode become surrogates: a blob must pass through unchanged, and only a key
    or a name that holds one is an error. `on_progress` is told how many more bytes of the file
    itself were read.
    """
    try:
        decode = codecs.getincrementaldecoder(encoding)("surrogateescape")
        line_ends = io.IncrementalNewlineDecoder(None, translate=not keep_line_ends)
        is_first = True
        for data in _read_bytes(path, on_progress):
            text = decode.decode(data, final=not data)
            if is_first and text:
                text, is_first = _checked_start(text, path), False
            yield text if keep_line_ends else line_ends.decode(text, final=not data)
    except EOFError:
        raise InputError("the gzip data is cut off", source_name(path)) from None
    except UnicodeError:
        raise InputError(
            f"it is not {encoding} text: check --encoding", source_name(path)
        ) from None
    except (OSError, zlib.error) as error:
        raise InputError(
            getattr(error, "strerror", None) or str(error), source_name(path)
        ) from None


def read_line_batches(path: str, encoding: str = "utf-8") -> Iterator[list[str]]:
    """The lines of a file without their ends, in the batches in which they arrive."""
    pending: list[str] = []
    for chunk in read_chunks(path, encoding):
        *lines, rest = chunk.split("\n")
        if lines:
            lines[0] = "".join([*pending, lines[0]])
            pending = []
            yield lines
        pending.append(rest)
    if last := "".join(pending):
        yield [last]


def _read_bytes(path: str, on_progress: Callable[[int], None] | None) -> Iterator[bytes]:
    """Ends with an empty chunk."""
    with ExitStack() as stack:
        opened = sys.stdin.buffer if path == STDIN else stack.enter_context(open(path, "rb"))
        raw = cast(io.BufferedReader, opened)
        start = raw.peek(2) if hasattr(raw, "peek") else b""
        stream = gzip.GzipFile(fileobj=raw) if start.startswith(_GZIP_MAGIC) else raw
        done = 0
        while data := stream.read1(_CHUNK_BYTES):
            if on_progress:
                reached = raw.tell() if raw.seekable() else done + len(data)
                on_progress(reached - done)
                done = reached
            yield data
        yield b""


def _checked_start(text: str, path: str) -> str:
    if "\0" in text[:4] or text.startswith(("\udcff\udcfe", "\udcfe\udcff")):
        raise InputError(
            "it is not UTF-8 text: name its encoding, as in --encoding utf-16", source_name(path)
        )
    return text.removeprefix("\ufeff")
