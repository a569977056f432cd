"""Compile the marked modules of the `shardroute` folder in the working directory, in place.

All of them become one C file, so that calls between them can be inlined. To keep that quick,
code that runs once is not optimised, and the linker optimises the rest on every core.
"""

import os
import re
import sys
import tempfile
from pathlib import Path

from setuptools import Extension, setup

MARK = "# mypyc: compile"  # a line of each module that every statement or row passes through
NO_COMPILER = 3  # the exit status that `compile.py` looks for
PARALLEL = ["-flto=auto"]
COLD = '#ifndef __clang__\n__attribute__((optimize("O0")))\n#endif\n'
RUNS_ONCE = re.compile(
    r"^(?=\w[^\n;(]*(?:__top_level__|CPyExec_\w+|CPyInit\w+|CPyGlobalsInit|_vtable_setup)\([^\n;]*$)",
    re.MULTILINE,
)


def build(extensions: list[Extension], *options: str) -> None:
    arguments = ["-q", "build_ext", f"-j{os.cpu_count() or 1}", *options]
    setup(name="native", packages=[], ext_modules=extensions, script_args=arguments)


def can_compile(flags: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "probe.c")
        source.write_text("#include <Python.h>\nPyMODINIT_FUNC PyInit_probe(void) { return 0; }\n")
        probe = Extension("probe", [str(source)], extra_compile_args=flags, extra_link_args=flags)
        try:
            build([probe], "-b", folder, "-t", folder)
        except SystemExit:
            return False
    return True


def main() -> None:
    if not can_compile([]):
        sys.exit(NO_COMPILER)
    from mypyc.build import mypycify

    sources = sorted(Path("shardroute").rglob("*.py"))
    marked = [str(path) for path in sources if MARK in path.read_text("utf-8").splitlines()]
    options = ["--ignore-missing-imports", "--follow-imports=silent"]
    library, *stubs = mypycify(
        options + marked, opt_level="2", debug_level="0", group_name="shardroute._native"
    )
    if os.name == "posix":
        flags = PARALLEL if can_compile(PARALLEL) else []
        # Looking for warnings in so long a file takes GCC more time than compiling it.
        library.extra_compile_args = [*library.extra_compile_args, *flags, "-w"]
        library.extra_link_args = flags
        for stub in stubs:
            stub.extra_compile_args = ["-O0", "-g0"]
        for source in map(Path, library.sources):
            source.write_text(RUNS_ONCE.sub(COLD, source.read_text("utf-8")), "utf-8")
    build([library, *stubs], "--inplace")


if __name__ == "__main__":
    main()
