"""Run the command line in this process."""

import json

from click.testing import CliRunner

from shardroute.cli.main import cli


def run(*arguments, stdin=None, env=None):
    """The result has `exit_code`, `stdout` and `stderr`. An exception is never swallowed."""
    words = [str(argument) for argument in arguments]
    env = {"SHARDROUTE_CONFIG": None} | (env or {})
    return CliRunner().invoke(cli, words, input=stdin, env=env, catch_exceptions=False)


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]
