"""The spaces that several kernels share."""

from tunewright.ops._kernel import OpSpace, Values, cdiv, next_power_of_2

WARP = 32

# The bytes of the widest load.
VECTOR = 16

# More values than this in a thread spill from its registers.
MAX_PER_THREAD = 64


def pointwise(block: int, warps: int) -> OpSpace:
    return OpSpace(
        {"BLOCK": [128, 256, 512, 1024, 2048, 4096, 8192], "num_warps": [1, 2, 4, 8, 16]},
        fixed=lambda _: {"BLOCK": block, "num_warps": warps},
        suits=lambda config, _: 2 <= config["BLOCK"] // (WARP * config["num_warps"]) <= 32,
    )


def blocks(meta: Values) -> tuple[int]:
    """The grid of a pointwise kernel."""
    return (cdiv(meta["count"], meta["BLOCK"]),)


def warps_for(width: int) -> int:
    """For a program that holds a row of `width` values."""
    return min(max(next_power_of_2(width) // (16 * WARP), 4), 32)


def whole_rows(summed: str) -> OpSpace:
    """For a kernel that sums each of `ROWS` rows of `WIDTH` values of the argument `summed`."""
    counts = [1 << power for power in range(11)]

    def fixed(args: Values) -> Values:
        rows = min(max(1024 // next_power_of_2(args["WIDTH"]), 1), 32)
        return {"ROWS": rows, "num_warps": warps_for(args["WIDTH"])}

    def per_thread(config: Values, args: Values) -> int:
        values: int = config["ROWS"] * next_power_of_2(args["WIDTH"])
        return values // (WARP * int(config["num_warps"]))

    def spread(config: Values, args: Values) -> tuple[int, int]:
        """How many neighbours a thread takes, and how many warps share a row."""
        width = args["WIDTH"]
        widest = VECTOR // args[summed].itemsize if width % 16 == 0 else 1
        together = max(min(per_thread(config, args), widest), 1)
        return together, min(config["num_warps"], cdiv(next_power_of_2(width), WARP * together))

    def suits(config: Values, args: Values) -> bool:
        return 1 <= per_thread(config, args) <= MAX_PER_THREAD

    return OpSpace({"ROWS": counts, "num_warps": [1, 2, 4, 8, 16, 32]}, fixed, suits, spread)


def row_blocks(meta: Values) -> tuple[int]:
    return (cdiv(meta["rows"], meta["ROWS"]),)
