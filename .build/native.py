"""Compile the marked modules of the `shardroute` folder in the working directory, in place.

They become one library, so that calls between them are direct. To keep that quick, it is compiled
in a few parts side by side, and each is optimised only as far as pays.
"""

import gc
import os
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

MARK = "# mypyc: compile"  # a line of each module that every statement or row passes through
NO_COMPILER = 3  # the exit status that `compile.py` looks for
CORES = os.cpu_count() or 1
# The compiler inlines only within a part, so what loops over bytes stays with the lexer. The rest
# spends its time in calls to Python, which no level makes faster.
PARTS = (("sql", "dumps", "readers"), ("planning", "placement", "model"), ("proxies",))
LEVELS = {"part_0.c": ["-O3"]} if os.name == "posix" else {}
RUNS_ONCE = re.compile(
    r"^(?=\w[^\n;(]*(?:__top_level__|CPyExec_\w+|CPyInit\w+|CPyGlobalsInit|_vtable_setup)"
    r"\([^\n;]*$)",
    re.MULTILINE,
)
UNOPTIMISED = (
    '#if defined __GNUC__ && !defined __clang__\n__attribute__((optimize("O0")))\n#endif\n'
)
# The compiler finds these too long to inline, for their error paths, which never run.
INLINED = re.compile(
    r"^(?=\w+ CPyDef_\w+___(?:code_at|is_word|digits_end|quoted_end|bare_item_end|blank_end"
    r"|word_end|_starts_with|short_whole_number|_two_digits)\([^\n;]*$)",
    re.MULTILINE,
)
INLINE = "#ifdef __GNUC__\n__attribute__((always_inline)) inline\n#endif\n"


class BuildSideBySide(build_ext):
    def build_extensions(self) -> None:
        compile_files = self.compiler.compile

        def compile_one(source: str, extra_postargs: list[str], **options: Any) -> str:
            flags = extra_postargs + LEVELS.get(Path(source).name, [])
            return compile_files([source], extra_postargs=flags, **options)[0]

        def compile_each(sources: list[str], **options: Any) -> list[str]:
            return list(pool.map(lambda source: compile_one(source, **options), sorted(sources)))

        with ThreadPoolExecutor(CORES) as pool:
            self.compiler.compile = compile_each
            super().build_extensions()


def build(extensions: list[Extension], *options: str) -> None:
    setup(
        name="native",
        packages=[],
        ext_modules=extensions,
        cmdclass={"build_ext": BuildSideBySide},
        script_args=["-q", "build_ext", f"-j{CORES}", *options],
    )


def has_compiler() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "probe.c")
        source.write_text("#include <Python.h>\nPyMODINIT_FUNC PyInit_probe(void) { return 0; }\n")
        try:
            build([Extension("probe", [str(source)])], "-b", folder, "-t", folder)
        except SystemExit:
            return False
    return True


def joined(sources: list[str]) -> list[str]:
    """mypyc's file for each module, gathered into parts."""
    parts: dict[Path, list[str]] = {}
    for source in map(Path, sources):
        code = source.read_text("utf-8")
        package = source.stem.removeprefix("__native_shardroute___").split("___")[0]
        number = next((at for at, part in enumerate(PARTS) if package in part), len(PARTS))
        file = Path(sources[0]).with_name(f"part_{number}.c")
        parts.setdefault(file, []).append(INLINED.sub(INLINE, RUNS_ONCE.sub(UNOPTIMISED, code)))
    for file, codes in parts.items():
        file.write_text("\n".join(codes), "utf-8")
    return [str(file) for file in parts]


def main() -> None:
    if not has_compiler():
        sys.exit(NO_COMPILER)
    from mypyc.build import mypycify

    sources = sorted(Path("shardroute").rglob("*.py"))
    marked = [str(path) for path in sources if MARK in path.read_text("utf-8").splitlines()]
    library, *stubs = mypycify(
        ["--ignore-missing-imports", "--follow-imports=silent", *marked],
        opt_level="1",
        debug_level="0",
        multi_file=True,
        group_name="shardroute._native",
    )
    library.include_dirs.append("build/shardroute")
    library.sources = joined(library.sources)
    if os.name == "posix":
        # Python's own -Wall would take nearly half of the time, even with -w.
        library.extra_compile_args = [*library.extra_compile_args, "-Wno-all", "-w", "-fno-plt"]
        for stub in stubs:
            stub.extra_compile_args = ["-O0", "-g0"]
    build([library, *stubs], "--inplace")
    gc.freeze()  # or exiting would spend seconds on collecting mypy's trees


if __name__ == "__main__":
    main()
