"""Compile the hot modules with mypyc while a wheel is built.

With no working C compiler, or with SHARDROUTE_PURE=1, the wheel holds the same source uncompiled.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

MARK = "# mypyc: compile"  # a line of each module that every statement or row passes through
SETUP = """
from mypyc.build import mypycify
from setuptools import setup

options = ["--ignore-missing-imports", "--follow-imports=silent"]
setup(packages=[], ext_modules=mypycify(options + {modules}, debug_level="0", group_name="{group}"))
"""
PROBE = """
from setuptools import Extension, setup

setup(packages=[], ext_modules=[Extension("probe", ["probe.c"])])
"""


class CompileHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        scratch = Path(self.scratch.name)
        if version == "editable" or os.environ.get("SHARDROUTE_PURE") == "1":
            return
        if not has_compiler(scratch):
            self.app.display_warning("No C compiler: shardroute will run as plain Python.")
            return
        package = scratch / "shardroute"
        shutil.copytree(Path(self.root, "src", "shardroute"), package)
        modules = [path.relative_to(scratch).as_posix() for path in self.hot_modules(package)]
        built = build(SETUP.format(modules=modules, group="shardroute._native"), scratch)
        if built.returncode:
            raise RuntimeError(f"mypyc failed:\n{built.stdout}{built.stderr}")
        for library in package.rglob("*" + sysconfig.get_config_var("EXT_SUFFIX")):
            build_data["force_include"][str(library)] = library.relative_to(scratch).as_posix()
        build_data.update(pure_python=False, infer_tag=True)

    def hot_modules(self, package: Path) -> list[Path]:
        sources = sorted(package.rglob("*.py"))
        return [path for path in sources if MARK in path.read_text(encoding="utf-8").splitlines()]

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()


def has_compiler(scratch: Path) -> bool:
    (scratch / "probe.c").write_text("#include <Python.h>\nPyMODINIT_FUNC PyInit_probe(void) {}\n")
    return build(PROBE, scratch).returncode == 0


def build(script: str, folder: Path) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-c", script, "build_ext", "--inplace"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
