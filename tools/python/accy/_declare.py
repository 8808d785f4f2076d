"""Makes a function from its declaration and from the op's own description of its fields."""

import functools
import inspect
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any, TypeVar, cast

from accy import _native

Function = TypeVar("Function", bound=Callable[..., Any])

# The keywords of every function: name, type annotation, default and help.
OPTIONS: list[tuple[str, str, object, str]] = [
    ("stream", "int | None", None, "The handle of a CUDA stream to run on, without waiting"),
    ("kernel", "str", "", "Pins a candidate by name"),
    ("deterministic", "bool", False, "The same bits on every run"),
]
# Fields that get no keyword, because NumPy's `axis` and `subscripts` set them.
RENAMED = ("axes", "equation")

# Each function's whole signature, with its types, and its help.
DECLARED: dict[str, tuple[Signature, str]] = {}


def declare(function: Callable[..., Any], op: str) -> tuple[Signature, str]:
    """A function's whole signature and help, which are also recorded in DECLARED.

    The options follow its own parameters. So do the op's other fields, if it has the op's name.
    """
    signature = inspect.signature(function)
    own = [p for p in signature.parameters.values() if p.kind is not Parameter.VAR_KEYWORD]
    fields = _native.ops[op][0] if function.__name__.lstrip("_") == op else []
    keywords = [k for k in fields + OPTIONS if k[0] not in (*signature.parameters, *RENAMED)]
    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        for name, annotation, default, _ in keywords
    ]
    lines = [f"{name}: {meaning}" for name, _, _, meaning in keywords]
    doc = "\n".join([inspect.getdoc(function) or "", "", *lines])
    DECLARED[function.__name__] = signature.replace(parameters=own + added), doc
    return DECLARED[function.__name__]


def use_of(parameter: Parameter, op: str) -> str:
    """What native/function.cpp does with its argument: one of the names of `Use` there."""
    if parameter.name in ("out", "dtype"):
        return parameter.name
    if parameter.name == "stable":  # indices are always stable
        return "ignored"
    if "ArrayLike" in parameter.annotation:
        if any(parameter.name == field[0] for field in _native.ops[op][0]):
            return "flagged"
        return "input" if parameter.annotation.startswith("ArrayLike") else "inputs"
    return "keyword"


def runs(op: str) -> Callable[[Function], Function]:
    """Replaces a declaration by a built-in function whose arrays are the op's inputs, in order."""

    def build(declaration: Function) -> Function:
        signature, doc = declare(declaration, op)
        own = inspect.signature(declaration).parameters
        # Only the declaration's own defaults are passed on, since the op knows its own.
        parameters = [
            (p.name, int(p.kind), use_of(p, op), p.default is p.empty)
            + ((p.default,) if p.name in own else ())
            for p in signature.parameters.values()
        ]
        untyped = Signature([p.replace(annotation=p.empty) for p in signature.parameters.values()])
        name = declaration.__name__.lstrip("_")
        return cast(Function, _native.ops[op][1](name, f"{name}{untyped}\n--\n\n{doc}", parameters))

    return build


def taking_only(names: frozenset[str], function: Function) -> Function:
    """Refuses the keywords that the function's **keywords would otherwise let in."""

    @functools.wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        for name in keywords:
            if name not in names:
                raise TypeError(
                    f"{function.__name__}() got an unexpected keyword argument {name!r}"
                )
        return function(*arguments, **keywords)

    return cast(Function, checked)


def wraps(op: str) -> Callable[[Function], Function]:
    """Spells out the **keywords of a function that passes them on to the op."""

    def describe(function: Function) -> Function:
        signature, doc = declare(function, op)
        if function.__name__ != op:  # it sets the op's fields itself, so its caller must not
            function = taking_only(frozenset(signature.parameters), function)
        vars(function)["__signature__"], function.__doc__ = signature, doc
        function.__module__ = "accy"
        return function

    return describe
