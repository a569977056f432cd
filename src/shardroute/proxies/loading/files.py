"""Finding and reading the files of a config."""

import os
import zlib
from contextlib import suppress

from shardroute.model import limits
from shardroute.model.errors import ConfigError

_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_FORMAT = 31


def read_bytes(file: str) -> bytes:
    try:
        with open(file, "rb") as stream:
            data = stream.read(limits.CONFIG_FILE_BYTES + 1)
        if data.startswith(_GZIP_MAGIC):
            data = zlib.decompressobj(_GZIP_FORMAT).decompress(data, limits.CONFIG_FILE_BYTES + 1)
    except (OSError, zlib.error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ConfigError(f"cannot be read: {cause}", file) from error
    if len(data) > limits.CONFIG_FILE_BYTES:
        raise ConfigError(f"is larger than the limit of {limits.CONFIG_FILE_BYTES:,} bytes", file)
    return data


class Folder:
    def __init__(self, path: str, encoding: str) -> None:
        self.path = path
        self.encoding = encoding
        try:
            "".encode(encoding)
        except (LookupError, ValueError) as error:
            raise ConfigError(f"--encoding {encoding} is not a known text encoding") from error

    def file(self, *names: str) -> str:
        return os.path.normpath(os.path.join(self.path, *names))

    def read_text(self, file: str) -> str:
        """Bytes that the encoding lacks, harmless in a comment, come back as lone surrogates."""
        data = read_bytes(file)
        # --encoding may be meant for a script, and must not garble a config that is in UTF-8.
        with suppress(UnicodeError):
            return data.decode()
        try:
            return data.decode(self.encoding, "surrogateescape")
        except UnicodeError as error:
            raise ConfigError(f"is not {self.encoding} text; give --encoding", file) from error


def conf_folder(path: str, main_file: str) -> str | None:
    """The folder that holds `main_file`: `path`, its `conf`, or that of an XML file in it."""
    is_file = path.endswith(".xml") and os.path.isfile(path)
    folders = [os.path.dirname(path) or "."] if is_file else [path, os.path.join(path, "conf")]
    return next((each for each in folders if os.path.isfile(os.path.join(each, main_file))), None)
