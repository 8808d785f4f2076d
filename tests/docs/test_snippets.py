"""Every block of code in the docs is run, or says why not: see docs/internals/testing.md."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pages import BLOCKS, PAGES, ROOT, name_of, prose_of

BUILD = Path(os.environ.get("ACCY_TEST_BUILD", ROOT / "build"))
CXX = os.environ.get("CXX", "c++")
WARNINGS = ["-Wall", "-Wextra", "-Wno-unused", "-Werror"]
SYNTAX_ONLY = "syntax-only"
EXCERPT = "from="
NEW_FILE = "file="


def marked(language, mark=""):
    return [block for block in BLOCKS if (block.language, block.mark) == (language, mark)]


def each_page_with(language):
    """Parametrises a test with the blocks that it should run, a page's at a time."""
    pages = {}
    for block in marked(language):
        pages.setdefault(name_of(block.page), []).append(block)
    return pytest.mark.parametrize("blocks", pages.values(), ids=pages.keys())


def execute(command, **options):
    result = subprocess.run(command, capture_output=True, errors="replace", timeout=1800, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def check_output(blocks, output):
    """The comments `prints TEXT` name lines of the output, in order."""
    lines = (line.strip() for line in output.splitlines())
    for block in blocks:
        for text in re.findall(r"(?://|#) prints (.*)", block.code):
            assert text in lines, f"{block} does not print {text!r}:\n{output}"


@pytest.fixture
def reader(tmp_path):
    """Runs a command in a folder with the build, and the files that the pages assume."""
    folder = tmp_path / "reader"
    folder.mkdir()
    for name, target in [("build", BUILD), ("include", ROOT / "include")]:
        (folder / name).symlink_to(target)
    shapes = {"a": (8, 4), "b": (4, 6), "c": (6, 2), "bias": 6, "keys": 9, "values": 9}
    for name, shape in shapes.items():
        np.save(folder / name, np.random.default_rng(1).random(shape, np.float32))
    (folder / "first.cpp").write_text(marked("cpp")[0].code)  # the README's
    (folder / "calls.txt").write_text("scan f32:4096\n")
    (folder / "app").write_text("#!/bin/sh\naccy run scan f32:4096 -o totals.npy\n")
    (folder / "app").chmod(0o755)

    # The other tests share its kernels, and must not meet its tuning results.
    cache = tmp_path / "cache"
    cache.mkdir()
    (BUILD / "test-cache" / "kernels").mkdir(parents=True, exist_ok=True)
    (cache / "kernels").symlink_to(BUILD / "test-cache" / "kernels")

    # Without gpusim, the default device is the CPU.
    paths = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("ACCY_", "GPUSIM_"))}
    environment |= {
        "ACCY_CACHE_DIR": str(cache),
        "ACCY_TUNE_BUDGET": "0.02",
        "LD_LIBRARY_PATH": ":".join(path for path in paths if Path(path).name != "gpusim"),
        "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}",
        "PYTHONPATH": str(BUILD / "python"),
    }
    return lambda *command: execute(command, cwd=folder, env=environment)


def test_no_block_goes_unchecked():
    for block in BLOCKS:
        marks = {"text": [""], "c": [""], "cmake": [SYNTAX_ONLY]}
        marks |= dict.fromkeys(["cpp", "python", "sh"], ("", SYNTAX_ONLY))
        has_path = block.mark.startswith((EXCERPT, NEW_FILE))
        assert has_path or block.mark in marks.get(block.language, []), block
    for page in PAGES:
        assert not re.search("```|~~~", prose_of(page)), f"{page} has a fence that was not parsed"


def function_of(page):
    return re.sub(r"\W", "_", name_of(page))


def cpp_source():
    """One program, which runs the page that its argument names."""
    includes = {"#include <accy/accy.hpp>", "#include <cstdio>", "#include <vector>"}
    pages = {}
    for block in marked("cpp") + marked("cpp", SYNTAX_ONLY):
        includes.update(re.findall(r"^#include .*", block.code, re.MULTILINE))
        code = re.sub(r"^#include .*", "", block.code, flags=re.MULTILINE)
        pages.setdefault(function_of(block.page), []).append((block, code))

    source = sorted(includes)
    for name, blocks in pages.items():
        definitions, body = [], []
        for block, code in sorted(blocks, key=lambda item: item[0].line):
            code = f'#line {block.line} "{block.page}"\n{code}'
            if "int main()" in code:
                own = f"line_{block.line}"
                definitions += [
                    f"namespace {own} {{",
                    code.replace("int main()", "void run()"),
                    "}",
                ]
                code = f"{own}::run();"
            # A block's scope stays open for the later ones.
            body += ["{", f"if (false) {{\n{code}}}" if block.mark else code]
        source += [f"namespace {name} {{", *definitions, "void run() {", *body]
        source += ["}" * (len(blocks) + 2)]
    calls = [f'if (argv[1] == std::string("{name}")) {name}::run();' for name in pages]
    return "\n".join([*source, "int main(int, char** argv) {", *calls, "}"])


def build(program, source, *flags):
    command = [CXX, "-o", program, *WARNINGS, f"-I{ROOT / 'include'}"]
    command += [f"-L{BUILD / 'lib'}", f"-Wl,-rpath,{BUILD / 'lib'}", *flags]
    execute(command, input=source)
    return program


@pytest.fixture(scope="module")
def cpp_program(tmp_path_factory):
    program = tmp_path_factory.mktemp("cpp") / "snippets"
    return build(program, cpp_source(), "-std=c++20", "-xc++", "-", "-laccy")


@each_page_with("cpp")
def test_cpp_runs(blocks, cpp_program, reader):
    check_output(blocks, reader(cpp_program, function_of(blocks[0].page)))


@pytest.mark.parametrize("block", marked("c"), ids=str)
def test_c_runs(block, reader, tmp_path):
    """Each block is a whole program."""
    source = f'#line {block.line} "{block.page}"\n{block.code}'
    program = build(tmp_path / "snippet", source, "-std=c99", "-pedantic", "-xc", "-", "-laccy_c")
    check_output([block], reader(program))


@each_page_with("sh")
def test_shell_runs(blocks, reader):
    script = "".join(block.code for block in blocks)
    # A failure before && would go unnoticed.
    assert "&&" not in script
    check_output(blocks, reader("bash", "-euxo", "pipefail", "-c", script))


@each_page_with("python")
def test_python_runs(blocks, reader):
    script = ""
    for block in blocks:
        script += "\n" * (block.line - 1 - script.count("\n")) + block.code
    check_output(blocks, reader(sys.executable, "-W", "error", "-c", script))


@pytest.mark.parametrize("block", [b for b in BLOCKS if b.mark.startswith(EXCERPT)], ids=str)
def test_an_excerpt_is_in_its_file(block):
    """But for blanks and comments, and what a comment of `...` leaves out."""

    def squeezed(code):
        comment = "//.*" if block.language == "cpp" else "#.*"
        return re.sub(r"\s", "", re.sub(comment, "", code))

    rest = squeezed((ROOT / block.mark.removeprefix(EXCERPT)).read_text("utf-8"))
    for part in re.split(r"(?://|#) \.\.\..*", block.code):
        _, found, rest = rest.partition(squeezed(part))
        assert found, part


def test_new_files_compile_beside_the_sources(tmp_path):
    """Their host code does. Kernels compile only once the library embeds them."""
    includes = []
    for block in BLOCKS:
        if block.mark.startswith(NEW_FILE):
            file = tmp_path / block.mark.removeprefix(NEW_FILE)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f'#line {block.line} "{block.page}"\n{block.code}')
            if file.suffix == ".cpp" and file.parent.name != "kernels":
                includes.append(f'#include "{file}"\n')
    assert includes
    folders = [f"-I{root / folder}" for root in (tmp_path, ROOT) for folder in ("", "include")]
    command = [CXX, "-std=c++20", "-fsyntax-only", *WARNINGS, *folders, "-xc++", "-"]
    execute(command, input="".join(includes))


@pytest.mark.parametrize("block", marked("sh", SYNTAX_ONLY), ids=str)
def test_only_the_syntax_of_shell(block):
    execute(["bash", "-n"], input=block.code)
    verbs = re.findall(r"^  (\S+)", execute([ROOT / "tools/dev.sh", "help"]), re.MULTILINE)
    assert set(re.findall(r"tools/dev\.sh +(\S+)", block.code)) <= set(verbs)


@pytest.mark.parametrize("block", marked("python", SYNTAX_ONLY), ids=str)
def test_only_the_syntax_of_python(block):
    ast.parse(block.code)


@pytest.mark.parametrize("block", marked("cmake", SYNTAX_ONLY), ids=str)
def test_only_the_syntax_of_cmake(block, tmp_path):
    (tmp_path / "block.cmake").write_text(f"if(0)\n{block.code}endif()\n")
    execute(["cmake", "-P", tmp_path / "block.cmake"])
