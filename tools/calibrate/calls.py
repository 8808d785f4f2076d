"""The calls whose kernels `registers` audits, as `accy compile` takes them.

Sizes are arguments of a kernel. They are here for what they decide: which candidates fit, which is
the default, and how wide the accesses are.
"""

import itertools
from collections.abc import Iterator, Sequence

INTEGERS = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"]
NUMBERS = ["f16", "bf16", "f32", "f64", *INTEGERS]
TYPES = [*NUMBERS, "bool"]
COMPLEX = ["c64", "c128"]
QUANTIZED = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q4_k", "q5_k", "q6_k", "mxfp4"]

ORDERS = [True, False]  # whether a factor is stored by rows

# The factors' type, and flags. Some come again, with another type of c.
PRODUCT_TYPES = [(dtype, "") for dtype in NUMBERS]
PRODUCT_TYPES += [(dtype, "--dtype f32") for dtype in ["f16", "bf16", "i8", "i16"]]
PRODUCT_TYPES += [(dtype, "--dtype i32") for dtype in ["i8", "u8"]]
# Batches, m, n and k, and what the lines of the factors are padded to.
PRODUCT_SIZES = [
    ("", 4096, 4096, 4096, 1),
    ("", 4095, 4097, 4093, 1),
    ("", 4095, 4097, 4093, 64),
    ("", 1000, 770, 1004, 1),
    ("", 128, 50257, 768, 1),
    ("", 4098, 100, 1026, 1),
    ("", 32, 50257, 769, 1),
    ("", 1, 4096, 4096, 1),
    ("", 2048, 2048, 65536, 1),
    ("", 128, 128, 262144, 1),
    ("", 127, 125, 65537, 1),
    ("4096x", 32, 32, 32, 1),
    ("8x12x", 512, 512, 64, 1),
]

# A call, a profile and a candidate.
ONCE_SPILLED = [
    ("map f16:4095x4096 --axis 0 --expression p=exp(e0-max(e0));p/sum(p)", "sm_100", "along_128"),
    ("map f16:999x16383 --expression p=exp(e0-max(e0));p/sum(p)", "sm_120", "along_512"),
    ("matmul bf16:4096x4096 bf16:4096x4096", "sm_90", "mma_128x256_k4_s3"),
    ("matmul bf16:4096x4096@1,4096 bf16:4096x4096", "sm_90", "mma_128x256_k4_s3"),
    ("matmul f64:4095x4095 f64:4095x4095", "sm_90", "mma_128x128_k2_s5"),
    ("syrk f64:4096x4096", "sm_90", "triangular_mma_128x128_k2_s5"),
    ("matmul bf16:4096x4096 bf16:4096x4096", "sm_100", "mma_128x256_k4_s3"),
    ("matmul f32:4096x4096 f32:4096x4096", "sm_100", "tiled_128x128x8"),
    (
        "matmul f32:128x768 f32:768x50257 f32:50257 --epilogue gelu(x+e0)",
        "sm_90",
        "tiled_128x128x8",
    ),
    ("syrk f16:2048x65536@1,2048 --uplo full", "sm_100", "triangular_mma_128x128_k2_s5"),
    (
        "matmul i8:1000x1004 i8:1004x770 i8:770 --epilogue abs(x+e0) --dtype f32",
        "sm_100",
        "mma_128x32_k4_s3",
    ),
    (
        "matmul f16:8x12x512x64@393216,32768,1,512 f16:8x12x64x512@393216,32768,1,64"
        " f16:512x512 f16:512 --epilogue silu(x)*e0+e1",
        "sm_90",
        "wgmma_128x256_k4_s4",
    ),
    ("topk f32:65536x100 --k 4", "sm_120", "filter_512x16_2048"),
    ("topk i8:64x50257 --k 50", "sm_120", "filter_256x16_512"),
    ("scan u8:16777216", "sm_80", "lookback_128x64b"),
    ("scan f16:4095x4097 --dtype f16", "sm_120", "team_32x64b"),
    ("scan u64:4095x4097 --combine max --reverse", "sm_90", "strips_16x16"),
    ("scan u8:16777216", "sm_80", "lookback_256x64b"),
    (
        "matmul i16:4096x32x32 i16:4096x32x32 i16:32 --epilogue abs(x+e0) --dtype f32",
        "sm_120",
        "stream_1",
    ),
    ("topk u64:65536x100 --k 4", "sm_100", "team_32x8"),
    ("segment-sum f64:1048576 i64:4097", "sm_120", "block"),
    ("segment-sum u32:1048576 i64:4097", "sm_120", "thread"),
    ("gather u16:99x4097 i32:999 --axis 1", "sm_120", "general"),
    ("argsort f64:64x100003 --dtype i32", "sm_120", "onesweep_384x16"),
    ("sort u32:16777216", "sm_90", "onesweep_384x22"),
    ("syrk f32:4096x63x255@16065,1,63 --uplo full", "sm_120", "gram_tiled_64x64x16"),
    (
        "matmul f16:127x65537@1,127 f16:65537x125 --alpha 2 --beta 3 --dtype f32",
        "sm_100",
        "tiled_16x64x16_split",
    ),
    (
        "matmul f32:127x65537@1,127 f32:65537x125 --alpha 2 --beta 3",
        "sm_100",
        "tiled_32x32x16_split",
    ),
    ("matmul f32:16x11008 q8_0:11008x4096@1,11008", "sm_75", "weights_16x64_split"),
    ("matmul f32:4x11008 q6_k:11008x4096@1,11008", "sm_100", "weights_4x128_split"),
]


def needs_tensor_cores(call: str, profile: str) -> bool:
    """Whether it is a large product, in a type whose tensor cores are much faster on that GPU."""
    words = call.split()
    dtype, _, shape = words[1].partition(":")
    fast = dtype in ("f16", "i8", "u8") or (
        profile != "sm_75" and (dtype == "bf16" or (profile != "sm_89" and "--tf32" in words))
    )
    large = {"matmul": "4096x4096", "attention": "32x4096x"}
    return words[0] in large and shape.startswith(large[words[0]]) and fast


def matrix(dtype: str, batches: str, rows: int, columns: int, by_rows: bool, padding: int) -> str:
    pitch = -(-(columns if by_rows else rows) // padding) * padding
    strides = [pitch, 1] if by_rows else [1, pitch]
    span = pitch * (rows if by_rows else columns)
    for extent in reversed(batches.split("x")[:-1]):
        strides.insert(0, span)
        span *= int(extent)
    plain = by_rows and padding == 1
    return f"{dtype}:{batches}{rows}x{columns}" + f"@{','.join(map(str, strides))}" * (not plain)


def matmuls() -> Iterator[str]:
    types = [*PRODUCT_TYPES, ("f32", "--tf32")]
    for (dtype, flags), (batches, m, n, k, padding) in itertools.product(types, PRODUCT_SIZES):
        bias, full = f"{dtype}:{n}", f"{dtype}:{m}x{n}"
        first, second = ("abs", "abs") if dtype in INTEGERS else ("gelu", "silu")
        endings = ["", "--alpha 2 --beta 3", f"{bias} --epilogue {first}(x+e0)"]
        endings += [f"{full} {bias} --epilogue {second}(x)*e0+e1"]
        for a_by_rows, b_by_rows, ending in itertools.product(ORDERS, ORDERS, endings):
            a = matrix(dtype, batches, m, k, a_by_rows, padding)
            b = matrix(dtype, batches, k, n, b_by_rows, padding)
            yield f"matmul {a} {b} {ending} {flags}"


def complex_products() -> Iterator[str]:
    types = [("c64", "c64"), ("c128", "c128"), ("f32", "c64"), ("c64", "f32")]
    for (left, right), (batches, m, n, k, padding) in itertools.product(types, PRODUCT_SIZES):
        endings = ["", "--conj-a --alpha 1+2j --beta 3", f"c64:{n} --epilogue exp(x)*e0"]
        for a_by_rows, b_by_rows, ending in itertools.product(ORDERS, ORDERS, endings):
            a = matrix(left, batches, m, k, a_by_rows, padding)
            b = matrix(right, batches, k, n, b_by_rows, padding)
            yield f"matmul {a} {b} {ending}"


def layers() -> Iterator[str]:
    """Activations by weights of another type."""
    pairs = [*itertools.product(["f32", "f16", "bf16"], [*QUANTIZED, "i8"])]
    pairs += [("f32", "f16"), ("f32", "bf16"), ("u8", "i8")]
    sizes = [(m, 4096, k) for m in (1, 4, 16, 512) for k in (4096, 11008)]
    for (x, w), (m, n, k), by_rows in itertools.product(pairs, sizes, ORDERS):
        call = f"matmul {x}:{m}x{k} {matrix(w, '', k, n, by_rows, 1)}"
        yield f"{call} --dtype {'i32' if x == 'u8' else x}"
        yield f"{call} f32:{n} --epilogue silu(x+e0) --dtype f32"


def syrks(op: str, types: Sequence[tuple[str, str]]) -> Iterator[str]:
    sizes = [
        ("", 4096, 4096),
        ("", 4095, 4093),
        ("", 2048, 65536),
        ("", 64, 65536),
        ("4096x", 32, 256),
    ]
    sizes += [("4096x", 63, 255), ("4096x", 128, 256), ("4096x", 127, 250)]
    endings = ["", "--uplo upper --alpha 2 --beta 3", "--uplo full"]
    for (dtype, flags), size, by_rows, ending in itertools.product(types, sizes, ORDERS, endings):
        yield f"{op} {matrix(dtype, *size, by_rows, 1)} {ending} {flags}"


def scans() -> Iterator[str]:
    shapes = ["16777216", "4095x4097", "65536x100", "4096x4096 --axis 0", "4095x4097 --axis 0"]
    for dtype, shape in itertools.product(NUMBERS, shapes):
        size, _, axis = shape.partition(" ")
        for flags in ["", f"--dtype {dtype}", "--combine max --reverse", "--exclusive"]:
            yield f"scan {dtype}:{shape} {flags}"
        yield f"scan {dtype}:{size} bool:{size} {axis}"


def sorts(family: str) -> Iterator[str]:
    shapes = ["16777216", "64x100003", "4096x8000", "16384x1000", "1048576x31"]
    for dtype, shape in itertools.product(TYPES, shapes):
        values = ["", *(f"{carried}:{shape}" for carried in ["u8", "u16", "u32", "u64"])]
        for ending in values if family == "sort" else ["", "--dtype i32"]:
            yield f"{family} {dtype}:{shape} {ending}"


def attentions() -> Iterator[str]:
    types = [("f16", "f16"), ("bf16", "bf16"), ("f32", "f32"), ("f32", "f16"), ("f64", "f64")]
    # Heads, queries, key heads and keys.
    sizes = [(32, 4096, 32, 4096), (32, 1, 8, 4096), (12, 1, 12, 1000), (16, 8191, 4, 8191)]
    endings = ["--causal", "i32:1 --lengths", "f16:1x{} --score 9*tanh(x/9)+e0*index(-2)"]
    for (dtype, cache), (heads, queries, key_heads, keys), features, ending in itertools.product(
        types, sizes, [64, 100, 128, 256], endings
    ):
        k = f"{cache}:{key_heads}x{keys}x{features}"
        yield f"attention {dtype}:{heads}x{queries}x{features} {k} {k} {ending.format(keys)}"


def of_each_type(*patterns: str, types: Sequence[str] = NUMBERS) -> Iterator[str]:
    return (pattern.replace("T:", f"{dtype}:") for dtype in types for pattern in patterns)


def other_complex_calls() -> Iterator[str]:
    return of_each_type(
        *("scan T:16777216", "scan T:4095x4097 bool:4095x4097 --combine prod"),
        *("scan T:4096x4096 --axis 0", "scan T:4096x4096 --axis 0 --combine prod"),
        *("reduce T:16777216 --combine prod", "reduce T:4096x4096 --axes 0"),
        *("map T:16777216 T:16777216 --expression exp(e0)/e1", "copy T:4096x4096@1,4096"),
        *("gather T:50257x768 i64:4096", "compact T:16777216 bool:16777216"),
        "segment-sum T:1048576 i64:4097",
        "einsum T:64x65x66 T:66x65x67 T:67 --equation abc,cbd,d->ad",
        types=COMPLEX,
    )


def decodings() -> Iterator[str]:
    return of_each_type(
        *("copy T:4096x4096", "copy T:4096x4096@1,4096 --dtype f16"),
        *("gather T:50257x768 i64:4096", "gather T:99x4096 i32:999 --axis 1"),
        types=QUANTIZED,
    )


# Integers compute in floats too.
SOFTMAX = "p=exp(f32(e0)-max(e0));p/sum(p)"
LAYER_NORM = "d=e0-mean(e0);d*rsqrt(mean(d*d)+1e-5)*e1+e2"

FAMILIES = {
    "matmul": itertools.chain(matmuls(), complex_products(), layers()),
    "syrk": syrks("syrk", PRODUCT_TYPES),
    "herk": syrks("herk", [(dtype, "") for dtype in COMPLEX]),
    "attention": attentions(),
    "scan": scans(),
    "sort": sorts("sort"),
    "argsort": sorts("argsort"),
    "topk": of_each_type(
        *("topk T:64x50257 --k 50", "topk T:16777216 --k 10", "topk T:65536x100 --k 4"),
        *("topk T:16x1000003 --k 1000 --smallest", "topk T:4096x4096 --k 200"),
    ),
    # Its only launch of its own applies an epilogue that sees positions.
    "matmul-topk": of_each_type(
        "matmul-topk T:4096x64 T:64x100000 f32:100000 --k 10 --epilogue index(0)==index(1)?0:x+e0",
        types=["f16", "f32", "f64", "i8"],
    ),
    "reduce": of_each_type(
        *("reduce T:16777216", "reduce T:4095x4097 --axes 1 --combine max"),
        *("reduce T:4096x4096 --axes 0", "reduce T:63x65x67x69 --axes 0,2 --combine prod"),
    ),
    "segment-sum": of_each_type("segment-sum T:1048576 i64:4097", "segment-sum T:65536x63 i32:99"),
    "segment-reduce": of_each_type(
        *(
            "segment-reduce T:1048576 i64:4097 --combine max",
            "segment-reduce T:65536x63 i32:99 --combine prod",
        ),
    ),
    "scatter": of_each_type(
        *(
            "scatter T:1048576 i64:1048576 --out T:1000 --combine sum",
            "scatter T:8x4x128 i32:4 --out T:8x4096x128 --axis 1",
        ),
        "scatter T:4096x63 i64:4096 --out T:100000x63 --combine max",
    ),
    "search-sorted": of_each_type(
        "search-sorted T:4096 T:1048576", "search-sorted T:63x999 f32:63x65"
    ),
    "run-length-encode": of_each_type("run-length-encode T:16777216"),
    "take-along-axis": of_each_type("take-along-axis T:99x4097 i64:99x50"),
    "map": of_each_type(
        *("map T:16777216 T:16777216 --expression e0*e1+e0", "map T:4095x4097 --expression e0+1"),
        "map T:4096x4096@1,4096 f32:4096 --expression gelu(e0+e1)",
        *(
            f"map T:{shape} --expression {SOFTMAX}"
            for shape in ["4096x1024", "64x50257", "999x8191"]
        ),
        f"map T:4095x4096 --axis 0 --expression {SOFTMAX}",
        *(f"map T:4096x{n} T:{n} T:{n} --expression {LAYER_NORM}" for n in [61, 4096, 8192]),
        "map T:65536x384 T:384 --expression sum((e0-e1)*(e0-e1))+max(e0)",
    ),
    "gather": of_each_type(
        *("gather T:50257x768 i64:4096", "gather T:99x4097 i32:999 --axis 1"),
        "gather T:50257x768 i64:4096 --dtype f16",
        "gather T:5x6x7x8x9@9000,1200,150,18,2 i64:3x4@1,3 --axis 2 --dtype f64",
    ),
    "compact": of_each_type("compact T:16777216 bool:16777216", "compact T:65536x63 u8:65536"),
    "copy": of_each_type("copy T:4096x4096@1,4096", "copy T:4095x4097@1,4095 --dtype f32"),
    "einsum": of_each_type("einsum T:64x65x66 T:66x65x67 T:67 --equation abc,cbd,d->ad"),
}
CALLS = {family: [" ".join(call.split()) for call in calls] for family, calls in FAMILIES.items()}
for call in itertools.chain(other_complex_calls(), decodings()):
    CALLS[call.split()[0]].append(call)
