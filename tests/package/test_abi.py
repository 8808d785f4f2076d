"""What programs that are already linked rely on is recorded in abi/, in a file for each soname.

A line may be added to a record, but none may change or go. A C++ struct is one line, since it does
not carry its size; a C struct has a line for each field, so it may grow at its end.

`python3 tests/package/test_abi.py` adds what is new to the records, after a build.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ACCY_TEST_BUILD", ROOT / "build"))
RECORDS = Path(__file__).parent / "abi"
CLANG = "clang-19"
REMEDIES = {
    "libaccy.so": "raise SOVERSION in CMakeLists.txt, delete the old record, and run this file",
    "libaccy_c.so": "the C interface may only grow, so undo that",
}

pytestmark = pytest.mark.skipif(not shutil.which(CLANG), reason=f"{CLANG} is not installed")


def syntax_trees(header, *options):
    command = [CLANG, *options, "-fsyntax-only", f"-I{header.parents[1]}", header]
    text = subprocess.check_output([*command, "-Xclang", "-ast-dump=json"], text=True)
    # With a filter, Clang writes one document for each match.
    return json.loads("[" + text.replace("\n}\n{", "\n},\n{") + "]")


def inner(node, *kinds):
    return [child for child in node.get("inner", []) if child.get("kind") in kinds]


def spelling(node):
    """As it is written, but for an array's length. The aliases that it uses are recorded too."""
    return re.sub(r"\((unnamed|anonymous).*\)", "(unnamed)", node["type"]["qualType"])


def members(record):
    for base in record.get("bases", []):
        yield f"base {spelling(base)}"
    for member in inner(record, "FieldDecl", "CXXRecordDecl"):
        if member["kind"] == "FieldDecl":
            yield f"{spelling(member)} {member.get('name', '')}".strip()
        elif "name" not in member:
            yield f"{member['tagUsed']} {{{'; '.join(members(member))}}}"


def enumerators(enumeration):
    value = -1
    for constant in inner(enumeration, "EnumConstantDecl"):
        given = re.search(r'"value": "(-?\d+)"', json.dumps(constant))
        value = int(given[1]) if given else value + 1
        yield f"{constant['name']} = {value}"


def cxx_facts(node, scope=""):
    """Templates are left out: the library exports none."""
    name = scope + node.get("name", "")
    if node["kind"] == "EnumDecl":
        yield f"{name}: {node.get('fixedUnderlyingType', {}).get('qualType', 'int')}"
        yield from (f"{name}::{constant}" for constant in enumerators(node))
    elif node["kind"] == "TypeAliasDecl":
        yield f"{name} = {spelling(node)}"
    elif node.get("completeDefinition") and "name" in node:
        yield f"{name} {{{'; '.join(members(node))}}}"
    for child in inner(node, "NamespaceDecl", "CXXRecordDecl", "EnumDecl", "TypeAliasDecl"):
        yield from cxx_facts(child, f"{name}::")


def c_facts(unit):
    for node in unit["inner"]:
        name = node.get("name", "")
        if node["kind"] == "EnumDecl":
            yield from enumerators(node)
        elif name.startswith("accy_") and node["kind"] == "RecordDecl":
            yield from (f"{name}[{i}]: {member}" for i, member in enumerate(members(node)))
        elif name.startswith("accy_"):
            yield f"{name}: {spelling(node)}"


def facts_of(library, include=ROOT / "include"):
    if library == "libaccy_c.so":
        header = include / "accy/accy.h"
        macros = re.findall(r"^#define (ACCY_\S+ .+)", header.read_text(), re.MULTILINE)
        return [*c_facts(*syntax_trees(header, "-xc", "-std=c99")), *macros]
    options = ["-xc++-header", "-std=c++20", "-Xclang", "-ast-dump-filter=accy"]
    trees = syntax_trees(include / "accy/accy.hpp", *options)
    return [fact for tree in trees for fact in cxx_facts(tree)]


def record_of(library):
    return RECORDS / f"{(BUILD / 'lib' / library).readlink()}.txt"


def recorded(library):
    record = record_of(library)
    return record.read_text().splitlines() if record.exists() else []


def broken(library, facts):
    return [fact for fact in recorded(library) if fact not in facts]


@pytest.mark.parametrize("library", REMEDIES)
def test_the_headers_are_as_recorded_for_the_soname(library):
    facts = facts_of(library)
    assert not broken(library, facts), f"these have changed: {REMEDIES[library]}"
    assert not set(facts) - set(recorded(library)), "these are new: run this file to record them"


@pytest.mark.parametrize(
    ("library", "header", "old", "new", "name"),
    [
        ("libaccy.so", "runtime.hpp", "struct Stats {", "struct Stats { int extra;", "Stats"),
        ("libaccy_c.so", "accy.h", "uint64_t tuned;", "uint32_t tuned;", "accy_stats"),
        ("libaccy_c.so", "accy.h", "ACCY_IO = 7", "ACCY_IO = 70", "ACCY_IO"),
    ],
)
def test_a_break_is_noticed(tmp_path, library, header, old, new, name):
    changed = shutil.copytree(ROOT / "include/accy", tmp_path / "accy") / header
    changed.write_text(changed.read_text().replace(old, new))
    assert any(name in fact for fact in broken(library, facts_of(library, tmp_path)))


def update_records():
    for library, remedy in REMEDIES.items():
        facts = facts_of(library)
        if changes := broken(library, facts):
            raise SystemExit("\n".join([*changes, f"These have changed: {remedy}."]))
        record_of(library).write_text("".join(f"{fact}\n" for fact in facts))


if __name__ == "__main__":
    update_records()
