"""Products of dense inputs with panels. Sums run in the same order as in the sparse kernels."""

from collections.abc import Callable

from dropstudy_trainer.kernels.cpu.compiling import AVX512, inlined, part, sweep
from dropstudy_trainer.kernels.cpu.memory import item, load, prefetch, put, store, transpose
from dropstudy_trainer.kernels.cpu.panels import LINE, TILE, Floats, clear, scratch, write_columns

ROWS = 6
"""Six rows of 16 sums fill 12 of AVX2's 16 registers, and six rows of 64 fill 24 of AVX-512's 32."""
DEPTH = 128 if AVX512 else 256


def _accumulator(width: int) -> Callable[..., None]:
    @sweep
    def accumulate(
        factors: Floats,
        origin: int,
        row_step: int,
        step: int,
        rows: int,
        panel: Floats,
        depth: int,
        lanes: int,
        sums: Floats,
    ) -> None:
        for start in range(0, depth, DEPTH):
            stop, ahead = min(start + DEPTH, depth), (start + DEPTH) * TILE
            for first in range(0, rows, ROWS):
                # Past the last row, that row is computed again.
                r0, r1, r2 = first, min(first + 1, rows - 1), min(first + 2, rows - 1)
                r3, r4, r5 = min(first + 3, rows - 1), min(first + 4, rows - 1), min(first + 5, rows - 1)
                for lane in range(0, lanes, width):
                    for _ in range(width if stop < depth and ahead < (stop + DEPTH) * TILE else 0):
                        prefetch(panel, ahead)
                        ahead += LINE
                    s0, s1 = load(sums, r0 * TILE + lane, width), load(sums, r1 * TILE + lane, width)
                    s2, s3 = load(sums, r2 * TILE + lane, width), load(sums, r3 * TILE + lane, width)
                    s4, s5 = load(sums, r4 * TILE + lane, width), load(sums, r5 * TILE + lane, width)
                    for n in range(start, stop):
                        line, at = load(panel, n * TILE + lane, width), origin + n * step
                        s0 = s0 + item(factors, at + r0 * row_step) * line
                        s1 = s1 + item(factors, at + r1 * row_step) * line
                        s2 = s2 + item(factors, at + r2 * row_step) * line
                        s3 = s3 + item(factors, at + r3 * row_step) * line
                        s4 = s4 + item(factors, at + r4 * row_step) * line
                        s5 = s5 + item(factors, at + r5 * row_step) * line
                    store(sums, r0 * TILE + lane, s0)
                    store(sums, r1 * TILE + lane, s1)
                    store(sums, r2 * TILE + lane, s2)
                    store(sums, r3 * TILE + lane, s3)
                    store(sums, r4 * TILE + lane, s4)
                    store(sums, r5 * TILE + lane, s5)

    return accumulate


_by_lines = _accumulator(LINE)
_by_tiles = _accumulator(TILE) if AVX512 else _by_lines


@inlined
def accumulate(
    factors: Floats,
    origin: int,
    row_step: int,
    step: int,
    rows: int,
    panel: Floats,
    depth: int,
    lanes: int,
    sums: Floats,
) -> None:
    """To each of `rows` tiles in `sums`, add `factors[origin + row * row_step + n * step] * panel[n]` for each n."""
    if lanes > TILE // 2:
        _by_tiles(factors, origin, row_step, step, rows, panel, depth, lanes, sums)
    else:
        _by_lines(factors, origin, row_step, step, rows, panel, depth, lanes, sums)


@part
def input_gradient(gradient: Floats, weights: Floats, result: Floats, start: int, stop: int) -> None:
    """Fill columns `start`, a multiple of 64, to `stop` of `result` with the gradient times the transposed weights."""
    examples, outputs = gradient.shape
    transposed, sums = scratch((outputs + 8) * TILE), scratch(examples * TILE)
    for first in range(start, stop, TILE):
        lanes = min(TILE, stop - first)
        _transpose_rows(weights, first, lanes, outputs, transposed)
        clear(sums, examples)
        accumulate(gradient.reshape(-1), 0, outputs, 1, examples, transposed, outputs, lanes, sums)
        write_columns(sums, result, first)


@sweep
def _transpose_rows(weights: Floats, first: int, rows: int, outputs: int, transposed: Floats) -> None:
    """Turn up to 64 rows of a layer into one panel. Lanes past the last row are left as they were."""
    height = weights.shape[1]
    for panel in range(len(weights)):
        columns = min(TILE, outputs - panel * TILE)
        for row in range(0, rows, 8):
            source, target = (panel * height + first + row) * TILE, panel * TILE * TILE + row
            for column in range(0, columns, 8):
                for line in range(0, TILE, LINE):
                    prefetch(weights, source + (height + column // 8) * TILE + line)
                if row + 8 <= rows:
                    transpose(weights, source + column, transposed, target + column * TILE)
                    continue
                for right in range(column, column + 8):
                    for down in range(rows - row):
                        put(transposed, target + right * TILE + down, item(weights, source + down * TILE + right))
