"""Writes _ops.pyi, where each op's fields are typed keywords. Usage: write_stub.py PACKAGE"""

import ast
import importlib
import inspect
import sys
from pathlib import Path


class Source(str):
    """An annotation that prints without quotes."""

    def __repr__(self) -> str:
        return str(self)


def declaration(name: str, signature: inspect.Signature, doc: str) -> str:
    parameters = [p.replace(annotation=Source(p.annotation)) for p in signature.parameters.values()]
    unquoted = inspect.Signature(parameters, return_annotation=Source(signature.return_annotation))
    return f"def {name}{unquoted}:\n    {doc!r}\n"


def main() -> None:
    package = Path(sys.argv[1])
    sys.path.insert(0, str(package.parent))
    declared = importlib.import_module("accy._declare").DECLARED
    lines = [
        declaration(node.name, *declared[node.name])
        if isinstance(node, ast.FunctionDef) and node.name in declared
        else ast.unparse(node)
        for node in ast.parse((package / "_ops.py").read_text()).body
    ]
    (package / "_ops.pyi").write_text("\n".join(lines))


if __name__ == "__main__":
    main()
