"""The config after a change, for the commands that take one beside `--config`."""

from dataclasses import replace

from shardroute.cli.options import Setup
from shardroute.model.layout import Layout


def new_layout(setup: Setup, old: Layout, path: str | None, **settings: str | None) -> Layout:
    """The config at `path`, or else the same one, with the `settings` of Setup that are given."""
    given = {name: value for name, value in settings.items() if value}
    after = replace(setup, config=path or setup.config, **given)  # type: ignore[arg-type]
    new = after.layout()
    # A draft seldom names a release or a zone, but it will run where the old config does.
    kept = {"timezone": old.timezone} if old.timezone and not new.timezone else {}
    if new.proxy.name == old.proxy.name and new.is_release_assumed and not old.is_release_assumed:
        kept[f"{old.proxy.name}_version"] = old.release_name
    return replace(after, **kept).layout() if kept else new  # type: ignore[arg-type]
