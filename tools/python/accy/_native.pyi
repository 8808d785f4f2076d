from collections.abc import Callable, Sequence
from typing import Any

version: str
# For each op: its fields' names, type annotations, defaults and help; and what makes a function
# that runs it, from a name, a docstring and parameters.
ops: dict[
    str,
    tuple[
        list[tuple[str, str, object, str]],
        Callable[[str, str, Sequence[tuple[object, ...]]], object],
    ],
]

def stats() -> dict[str, int]: ...
def wait_for_tuning() -> None: ...
def synchronize(gpu: int, stream: int, /) -> None: ...
def shape_in(capsule: object, /) -> tuple[int, ...]: ...
def duplicate(capsule: object, to_host: bool, stream: int, /) -> Any: ...
def mark_as_copy(capsule: object, /) -> None: ...
