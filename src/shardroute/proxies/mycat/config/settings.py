"""What placement depends on besides the XML: the release, the time zone and private functions."""

import datetime as dt
import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from shardroute.model.errors import ConfigError
from shardroute.placement.zone import Zone, find_timezone
from shardroute.proxies.loading.files import Folder, read_bytes
from shardroute.proxies.mycat import releases

if TYPE_CHECKING:
    from shardroute.placement.custom import Factory

_RELEASE_LINE = r"\s*MavenVersion\s+(\S+)"
_ZONE_LINE = r"""\s*wrapper\.java\.additional[^#]*-Duser\.timezone=["']?([^\s"']+)"""
# The commonest of the three-letter names that only Java knows.
_JAVA_ZONES = {
    "CTT": "Asia/Shanghai",
    "JST": "Asia/Tokyo",
    "IST": "Asia/Kolkata",
    "CST": "America/Chicago",
    "PST": "America/Los_Angeles",
}


class Installation(NamedTuple):
    release: releases.Release
    release_origin: str
    timezone: str | None
    timezone_origin: str
    zone: Zone
    functions: "Mapping[str, Factory]"


def read_settings(
    folder: Folder, timezone: str | None, version: str | None, functions: "Mapping[str, Factory]"
) -> Installation:
    release, release_origin = _release(folder, version)
    name, origin = (timezone, "given") if timezone else _zone_in_wrapper(folder)
    rules = find_timezone(name) if name else dt.UTC
    if rules is None:
        raise ConfigError(
            f"--timezone {name!r} is not a time zone; give one such as Asia/Shanghai or GMT+08:00"
        )
    return Installation(release, release_origin, name, origin, Zone(rules), functions)


def _last_setting(file: str, pattern: str) -> tuple[str, int] | None:
    """What `pattern` captures on the last line that it matches, and that line's number."""
    lines = (
        read_bytes(file).decode("utf-8-sig", "replace").split("\n") if os.path.isfile(file) else []
    )
    for number, line in reversed(list(enumerate(lines, 1))):
        if match := re.match(pattern, line):
            return match[1], number
    return None


def _release(folder: Folder, version: str | None) -> tuple[releases.Release, str]:
    if version:
        if release := releases.parse_release(version):
            return release, "given"
        raise ConfigError(f"--mycat-version {version!r} is not a Mycat 1 release such as 1.6.7.6")
    for file in (folder.file("..", "version.txt"), folder.file("version.txt")):
        if found := _last_setting(file, _RELEASE_LINE):
            if release := releases.parse_release(found[0]):
                return release, "from version.txt"
            message = f"{found[0]!r} is not a Mycat 1 release; give --mycat-version"
            raise ConfigError(message, file, found[1])
    return releases.DEFAULT, "the default"


def _zone_in_wrapper(folder: Folder) -> tuple[str | None, str]:
    file = folder.file("wrapper.conf")
    found = _last_setting(file, _ZONE_LINE)
    if found is None:
        return None, "not set"
    name = _JAVA_ZONES.get(found[0], found[0])
    if find_timezone(name) is None or re.match(r"(?i:UTC)?[+-]|gmt[+-]", name):
        message = f"Java knows no time zone {name!r} and would use GMT; give --timezone"
        raise ConfigError(message, file, found[1])
    return name, "from wrapper.conf"
