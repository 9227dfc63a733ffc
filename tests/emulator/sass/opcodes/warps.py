"""Instructions in which the threads of a warp exchange values."""

import numpy as np

from tests.emulator.sass.counts import WARP
from tests.emulator.sass.opcodes.table import INTEGERS, Modifiers, chosen, opcode
from tests.emulator.sass.threads import Threads, ballots

BARRIER_RESULT = "result"  # a register of our own, which a barrier that reduces sets

_REDUCTIONS = {
    "SUM": np.add,
    "MIN": np.minimum,
    "MAX": np.maximum,
    "AND": np.bitwise_and,
    "OR": np.bitwise_or,
    "XOR": np.bitwise_xor,
}


@opcode("R2UR")
def to_uniform(t: Threads, modifiers: Modifiers, d: str, a: str) -> None:
    leaders = t.on.reshape(-1, WARP).argmax(axis=1) + np.arange(0, t.size, WARP)
    t.put(d, t.word(a)[leaders].repeat(WARP))


@opcode("SHFL", "IDX UP DOWN BFLY")
def shuffle(t: Threads, modifiers: Modifiers, p: str, d: str, a: str, b: str, c: str) -> None:
    """`c` holds a mask of the bits that name a segment, above the last lane to read."""
    lane, step, control = t.lane.view(np.int32), t.integer(b, True) & 31, t.integer(c, True)
    segment = control >> 8 & 31
    limit = lane & segment | control & 31 & ~segment
    if "UP" in modifiers:
        source = lane - step
        is_inside = source >= limit
    else:
        if "IDX" in modifiers:
            source = lane & segment | step & ~segment
        else:
            source = lane + step if "DOWN" in modifiers else lane ^ step
        is_inside = source <= limit
    t.put(d, t.word(a)[np.arange(t.size) + (source - lane) * is_inside])
    t.put_flag(p, is_inside)


@opcode("VOTE VOTEU", "ALL ANY EQ")
def vote(t: Threads, modifiers: Modifiers, *operands: str) -> None:
    d, p, votes = ("RZ", *operands)[-3:]
    ayes, voters = ballots(t.on & t.flag(votes)), ballots(t.on)
    outcomes = {"ALL": ayes == voters, "ANY": ayes != 0, "EQ": (ayes == voters) | (ayes == 0)}
    t.put(d, ayes.repeat(WARP))
    t.put_flag(p, chosen(modifiers, outcomes).repeat(WARP))


@opcode("REDUX", f"{' '.join(_REDUCTIONS)} S32")
def reduce(t: Threads, modifiers: Modifiers, d: str, a: str) -> None:
    values = t.integer(a, "S32" in modifiers)[t.on]
    warps, starts = np.unique(np.flatnonzero(t.on) // WARP, return_index=True)
    results = np.zeros(t.size // WARP, values.dtype)
    results[warps] = chosen(modifiers, _REDUCTIONS, np.bitwise_and).reduceat(values, starts)
    t.put(d, results.repeat(WARP))


@opcode("B2R", "RESULT")
def read_barrier(t: Threads, modifiers: Modifiers, d: str, p: str = "PT") -> None:
    t.put(d, t.word(BARRIER_RESULT))
    t.put_flag(p, t.word(BARRIER_RESULT) != 0)


@opcode("IMMA", "16816 16832 U8 S8")
def multiply_matrices(t: Threads, modifiers: Modifiers, d: str, a: str, b: str, c: str) -> None:
    """Add the product of bytes, 16 x K by K x 8, to 16 x 8 sums. A warp is 8 groups of 4 threads.

    A group holds rows g and g + 8 of the left factor and of the sums, and column g of the right
    factor. Of every 16 terms, each of its threads holds 4; of a row's sums, 2.
    """
    shape, left_type, right_type = modifiers
    steps = int(shape[3:]) // 16
    left = t.words(a.removesuffix(".ROW"), 2 * steps).view(INTEGERS[left_type])
    right = t.words(b.removesuffix(".COL"), steps).view(INTEGERS[right_type])
    # The axes are warp, group, thread, step, (half of the rows,) byte.
    left = (
        left.reshape(-1, 8, 4, steps, 2, 4).transpose(0, 4, 1, 3, 2, 5).reshape(-1, 16, 16 * steps)
    )
    right = right.reshape(-1, 8, 4, steps, 4).transpose(0, 3, 2, 4, 1).reshape(-1, 16 * steps, 8)
    product = (left.astype(np.float32) @ right.astype(np.float32)).astype(np.int32)  # under 2**24
    sums = product.reshape(-1, 2, 8, 4, 2).transpose(0, 2, 3, 1, 4).reshape(t.size, 4)
    t.put_words(d, sums + t.words(c, 4).view(np.int32))
