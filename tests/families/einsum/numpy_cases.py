"""Prints seeded random equations with NumPy's results, for numpy_test.cpp.

Usage: numpy_cases.py COUNT TYPE_PAIR...   where a pair is the operands' type and the output's.

A case is its equation on one line, its count of operands on the next, and then a line for each
operand and the result: type, rank, shape, and the values in row-major order. Values are whole
numbers whose sums are exact in any order, so results must be equal.
"""

import math
import random
import string
import sys

import numpy as np

LETTERS = string.ascii_uppercase + string.ascii_lowercase
TYPES = {"f16": "f2", "f32": "f4", "f64": "f8", "i8": "i1", "i32": "i4", "i64": "i8", "u8": "u1"}


def draw_size(rng):
    if rng.random() < 0.01:
        return 0
    return rng.choice([1, 2, 2, 3, 3, 4, 5] if rng.random() < 0.8 else [8, 9, 16, 33])


def with_ellipsis(rng, labels):
    at = rng.choice([0, 0, len(labels), rng.randint(0, len(labels))])
    return [*labels[:at], "...", *labels[at:]]


def draw_equation(rng):
    """The terms as lists of tokens, the output's or None, and the operands' shapes."""
    alphabet = string.digits + LETTERS if rng.random() < 0.2 else LETTERS
    sizes = {label: draw_size(rng) for label in rng.sample(alphabet, rng.randint(1, 8))}
    batch = [draw_size(rng) for _ in range(rng.randint(0, 2))] if rng.random() < 0.3 else None
    count = rng.choice([1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7])
    if math.prod(max(n, 1) for n in [*sizes.values(), *(batch or [])]) > min(4e4, 2**24 / 3**count):
        return draw_equation(rng)

    terms, shapes = [], []
    for _ in range(count):
        term = rng.sample(list(sizes), min(len(sizes), rng.choice([0, 1, 1, 2, 2, 2, 3, 3, 4, 5])))
        while term and len(term) < 5 and rng.random() < 0.1:
            term.insert(rng.randint(0, len(term)), rng.choice(term))
        axes = {label: [1 if rng.random() < 0.05 else size] for label, size in sizes.items()}
        if batch is not None and rng.random() < 0.7:
            term = with_ellipsis(rng, term)
            own = batch[rng.choice([0, 0, 0, 1]) :]
            axes["..."] = [1 if rng.random() < 0.2 else size for size in own]
        terms.append(term)
        shapes.append([size for token in term for size in axes[token]])
    if max(map(math.prod, shapes)) > 4e4:
        return draw_equation(rng)
    if rng.random() < 0.3:
        return terms, None, shapes
    used = sorted({token for term in terms for token in term} - {"..."})
    output = rng.sample(used, rng.randint(0, len(used)))
    return terms, output if batch is None else with_ellipsis(rng, output), shapes


def spell(rng, terms, output):
    tokens = [token for term in terms for token in [*term, ","]][:-1]
    if output is not None:
        tokens += ["->", *output]
    blanks = 0.4 if rng.random() < 0.2 else 0
    return "".join(token + " " * (rng.random() < blanks) for token in tokens)


def without_digits(equation):
    """NumPy has no digits. Labels keep their order, which an implicit output follows."""
    if not any(map(str.isdigit, equation)):
        return equation
    labels = "".join(sorted(set(filter(str.isalnum, equation))))
    return equation.translate(str.maketrans(labels, LETTERS[: len(labels)]))


def draw_values(data, shape, given, wanted):
    if given.kind == "f" or wanted.kind == "f":
        return data.choice([1, 2, 3] if given.kind == "u" else [-3, -2, -1, 1, 2, 3], shape)
    return data.integers(np.iinfo(given).min, np.iinfo(given).max, shape, given, endpoint=True)


def print_tensor(name, array):
    print(name, array.ndim, *array.shape, *array.ravel().tolist())


def main():
    rng, data = random.Random(1), np.random.default_rng(1)
    for _ in range(int(sys.argv[1])):
        names = rng.choice(sys.argv[2:]).split(":")
        given, wanted = (np.dtype(TYPES[name]) for name in names)
        terms, output, shapes = draw_equation(rng)
        equation = spell(rng, terms, output)
        operands = [np.asarray(draw_values(data, shape, given, wanted), given) for shape in shapes]
        # NumPy would sum f16 in f16.
        sums = np.result_type(given, wanted, "f4" if wanted.kind == "f" else wanted)
        result = np.einsum(without_digits(equation), *(x.astype(sums) for x in operands))
        print(equation)
        print(len(operands))
        for operand in operands:
            print_tensor(names[0], operand)
        with np.errstate(over="ignore"):
            print_tensor(names[1], np.asarray(result).astype(wanted))


if __name__ == "__main__":
    main()
