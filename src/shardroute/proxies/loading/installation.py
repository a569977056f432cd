"""What placement depends on besides the XML: the release, the time zone and private functions."""

import datetime as dt
import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from shardroute.model.errors import ConfigError
from shardroute.model.layout import DataNode, Layout, ProxyFacts, Schema
from shardroute.model.proxy import LoadOptions, Proxy
from shardroute.placement.zone import Zone, find_timezone
from shardroute.proxies.loading.files import Folder, read_bytes
from shardroute.proxies.loading.problems import Problems

if TYPE_CHECKING:
    from shardroute.placement.custom import Factory

Release = tuple[int, ...]

_PLACEHOLDER = "9.9.9.9"  # in version.txt of a build from source
_RELEASE_LINE = r"\s*MavenVersion\s+(\S+)"
_ZONE_LINES = {
    "wrapper.conf": r"""\s*wrapper\.java\.additional[^#]*-Duser\.timezone=["']?([^\s"']+)""",
    "bootstrap.cnf": r"""\s*-Duser\.timezone=["']?([^\s"']+)""",
}
# The commonest of the three-letter names that only Java knows.
_JAVA_ZONES = {
    "CTT": "Asia/Shanghai",
    "JST": "Asia/Tokyo",
    "IST": "Asia/Kolkata",
    "CST": "America/Chicago",
    "PST": "America/Los_Angeles",
}


class Installation(NamedTuple):
    proxy: Proxy
    folder: Folder
    release: Release
    release_origin: str
    is_release_assumed: bool
    timezone: str | None
    timezone_origin: str
    zone: Zone
    jvm_file: str  # the name of the file that holds the JVM's options
    functions: "Mapping[str, Factory]"

    @property
    def release_option(self) -> str:
        return f"--{self.proxy.name}-version"

    def is_before(self, release: Release) -> bool:
        """Whether it is known to be older."""
        return not self.is_release_assumed and self.release < release

    def layout(
        self,
        schemas: Mapping[str, Schema],
        nodes: tuple[DataNode, ...],
        problems: Problems,
        facts: ProxyFacts | None = None,
    ) -> Layout:
        release, zone = (self.release, self.release_origin), (self.timezone, self.timezone_origin)
        return Layout(
            self.proxy,
            schemas,
            nodes,
            *release,
            *zone,
            problems.all(),
            is_release_assumed=self.is_release_assumed,
            facts=facts,
        )


def release_name(release: Release) -> str:
    return ".".join(map(str, release))


def read_installation(
    proxy: Proxy,
    folder: Folder,
    options: LoadOptions,
    default: Release,
    jvm_file: str = "wrapper.conf",
) -> Installation:
    """Any release that is named must have the major number of `default`, as the config does."""
    named = _release(proxy, folder, options.versions.get(proxy.name), default)
    release = named or (default, "the default")
    name, origin = (options.timezone, "given") if options.timezone else _zone(folder, jvm_file)
    rules = find_timezone(name) if name else dt.UTC
    if rules is None:
        raise ConfigError(
            f"--timezone {name!r} is not a time zone; give one such as Asia/Shanghai or GMT+08:00"
        )
    zone, functions = Zone(rules, is_guess=not name), options.functions or {}
    return Installation(
        proxy, folder, *release, named is None, name, origin, zone, jvm_file, functions
    )


def last_setting(file: str, pattern: str) -> tuple[str, int] | None:
    """What `pattern` captures on the last line that it matches, and that line's number."""
    lines = (
        read_bytes(file).decode("utf-8-sig", "replace").split("\n") if os.path.isfile(file) else []
    )
    for number, line in reversed(list(enumerate(lines, 1))):
        if match := re.match(pattern, line):
            return match[1], number
    return None


def _release(
    proxy: Proxy, folder: Folder, version: str | None, default: Release
) -> tuple[Release, str] | None:
    """The release that the user or the installation names, and which of them does."""

    def parse(text: str) -> Release | None:
        match = re.fullmatch(r"[vV]?([0-9](?:\.[0-9]{1,9}){1,4})(?:[-_/][\w.-]*)?", text.strip())
        release = tuple(map(int, match[1].split("."))) if match else (0,)
        return release if release[0] == default[0] else None

    option = f"--{proxy.name}-version"
    wanted = f"a release of {proxy.title} {default[0]}, such as {release_name(default)}"
    if version:
        if release := parse(version):
            return release, "given"
        raise ConfigError(f"{option} {version!r} is not {wanted}")
    for file in (folder.file("..", "version.txt"), folder.file("version.txt")):
        found = last_setting(file, _RELEASE_LINE)
        if found and not found[0].startswith(_PLACEHOLDER):
            if release := parse(found[0]):
                return release, "from version.txt"
            raise ConfigError(f"{found[0]!r} is not {wanted}; give {option}", file, found[1])
    return None


def _zone(folder: Folder, jvm_file: str) -> tuple[str | None, str]:
    file = folder.file(jvm_file)
    found = last_setting(file, _ZONE_LINES[jvm_file])
    if found is None:
        return None, "not set"
    name = _JAVA_ZONES.get(found[0], found[0])
    if find_timezone(name) is None or re.match(r"(?i:UTC)?[+-]|gmt[+-]", name):
        message = f"Java knows no time zone {name!r} and would use GMT; give --timezone"
        raise ConfigError(message, file, found[1])
    return name, f"from {jvm_file}"
