"""The compiled steps of multi-expression programming: scoring, breeding and migration.

They share one file because Numba's cache does not notice a change to a callee in another.
A gene is a symbol and two addresses of earlier genes. The symbols are the operators, then the
inputs, then the chromosome's constants.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mhopt import FloatArray, IntArray
from mhopt_plugins.compiling import inlined, kernel

OPERATORS = ("+", "-", "*", "/", "ln", "sqrt")
ADD, SUBTRACT, MULTIPLY, DIVIDE, LN, SQRT, FIRST_INPUT = range(7)
FITNESSES = ("guarded", "mae", "mse")
GUARDED, MAE, MSE = range(3)
ERROR, USED_GENES, BEST_GENE = range(3)
LOW, HIGH, LENGTH, OWN_ERROR = range(4)

LONGEST = 1000  # Symbols. Genes reuse genes, so a written equation could grow exponentially.
LEAST_DIVISOR = 1e-10
FLAT = 1e-12  # A gene with less variance than this is constant but for rounding.

_CAUTION = 0.03  # The share by which each further `reach` raises the error.

Codes = NDArray[np.int32]
Stream = NDArray[np.uint64]


class Rules(NamedTuple):
    fitness: int
    crossover: float
    uniform: bool
    mutation: float
    tie: float
    """Of two chromosomes whose errors are this close, the one that uses fewer genes is better."""
    price: float
    """The share by which each symbol of an expression raises its error."""
    reach: float
    """The range that a guarded expression may have over the box of inputs at no cost."""


@inlined
def _bits(stream: Stream) -> np.uint64:
    """SplitMix64 (Steele, Lea and Flood 2014). Each island has its own stream."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    z: np.uint64 = stream[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inlined
def _uniform(stream: Stream) -> float:
    return float(np.int64(_bits(stream) >> np.uint64(11))) * 2.0**-53


@inlined
def _below(stream: Stream, count: int) -> int:
    return int(_uniform(stream) * count)


@inlined
def _ln(x: float) -> float:
    """The logarithm of a positive normal number, in a form that is vectorized as libm's is not."""
    # x = m·2^e with m in [√½, √2), and ln m = 2·atanh(s) as a series in s = (m − 1)/(m + 1).
    bits = np.float64(x).view(np.int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52
    m = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (m - 1) / (m + 1)
    z = s * s
    series = 2 / 11 + z * (2 / 13 + z * (2 / 15 + z * (2 / 17 + z * (2 / 19))))
    series = 2 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7 + z * (2 / 9 + z * series))))
    return float(np.int32(exponent) * math.log(2) + s * series)


@kernel(fastmath={"contract"})
def apply(operator: int, values: FloatArray, a: int, b: int, out: int) -> None:
    """Fill row `out` from rows `a` and `b`, with NaN where the operator is undefined."""
    rows = range(values.shape[1])
    if operator == ADD:
        for row in rows:
            values[out, row] = values[a, row] + values[b, row]
    elif operator == SUBTRACT:
        for row in rows:
            values[out, row] = values[a, row] - values[b, row]
    elif operator == MULTIPLY:
        for row in rows:
            values[out, row] = values[a, row] * values[b, row]
    elif operator == DIVIDE:
        for row in rows:
            divisor = values[b, row]
            values[out, row] = values[a, row] / (
                divisor if abs(divisor) >= LEAST_DIVISOR else np.nan
            )
    elif operator == LN:
        for row in rows:
            values[out, row] = _ln(values[a, row]) + (0.0 if values[a, row] > 1e-307 else np.nan)
    else:
        for row in rows:
            values[out, row] = math.sqrt(values[a, row] if values[a, row] > 0 else np.nan)


@kernel(fastmath={"contract", "reassoc"})
def _error(values: FloatArray, slot: int, y: FloatArray, fitness: int) -> tuple[float, float]:
    """The error of a row of values, and the slope of the line that maps them to the target."""
    rows, total = len(y), 0.0
    if fitness == MAE:
        for row in range(rows):
            total += abs(values[slot, row] - y[row])
        return total / rows, 0.0
    if fitness == MSE:
        for row in range(rows):
            total += (values[slot, row] - y[row]) * (values[slot, row] - y[row])
        return total / rows, 0.0
    # The target is standardized, so the least-squares line leaves 1 − r².
    squares = products = 0.0
    origin = values[slot, 0]
    for row in range(rows):
        value = values[slot, row] - origin
        total += value
        squares += value * value
        products += value * y[row]
    variation = squares - total * total / rows
    if not variation < math.inf:
        return math.inf, 0.0
    slope = products / variation if variation > FLAT * rows else 0.0
    return abs(1 - slope * products / rows), slope


@inlined
def _interval(operator: int, a: float, A: float, b: float, B: float) -> tuple[float, float]:
    """Bounds on the result for operands in [a, A] and [b, B], or NaN if it can be undefined."""
    if operator == ADD:
        return a + b, A + B
    if operator == SUBTRACT:
        return a - B, A - b
    if operator == DIVIDE:
        if b < LEAST_DIVISOR and B > -LEAST_DIVISOR:
            return np.nan, np.nan
        b, B = 1 / B, 1 / b
    if operator <= DIVIDE:
        return min(a * b, a * B, A * b, A * B), max(a * b, a * B, A * b, A * B)
    if a <= 0:
        return np.nan, np.nan
    return (math.log(a), math.log(A)) if operator == LN else (math.sqrt(a), math.sqrt(A))


@inlined
def _score(
    code: Codes,
    constants: FloatArray,
    score: FloatArray,
    values: FloatArray,
    facts: FloatArray,
    slots: NDArray[np.uint32],
    y: FloatArray,
    rules: Rules,
    stream: Stream,
) -> None:
    """Evaluate every gene and note the best. A gene that is undefined becomes an input.

    `values` and `facts` have a slot for each input, then each constant, then each gene.
    """
    genes = len(code)
    terminals = len(values) - genes
    inputs = terminals - len(constants)
    for slot in range(inputs, terminals):
        facts[slot, LOW] = facts[slot, HIGH] = constant = constants[slot - inputs]
        for row in range(len(y)):
            values[slot, row] = constant
        facts[slot, OWN_ERROR] = _error(values, slot, y, rules.fitness)[0]

    lowest, best = math.inf, 0
    for gene in range(genes):
        operator, out = int(code[gene, 0]), terminals + gene
        if operator < FIRST_INPUT:
            a, b = slots[code[gene, 1]], slots[code[gene, 2]]
            low = high = slope = 0.0
            error = math.inf
            if rules.fitness == GUARDED:
                low, high = _interval(
                    operator, facts[a, LOW], facts[a, HIGH], facts[b, LOW], facts[b, HIGH]
                )
            if high - low < math.inf:
                apply(operator, values, a, b, out)
                error, slope = _error(values, out, y, rules.fitness)
            if error < math.inf:
                length = 1 + facts[a, LENGTH] + (facts[b, LENGTH] if operator < LN else 0.0)
                excess = max(0.0, abs(slope) * (high - low) - rules.reach)
                error *= 1 + _CAUTION * excess / rules.reach
                error = error if length <= LONGEST else math.inf
                facts[out, LOW], facts[out, HIGH] = low, high
                facts[out, LENGTH], facts[out, OWN_ERROR] = length, error
            else:
                code[gene, 0] = FIRST_INPUT + _below(stream, inputs)
        slots[gene] = slot = out if code[gene, 0] < FIRST_INPUT else code[gene, 0] - FIRST_INPUT
        error = facts[slot, OWN_ERROR] * (1 + rules.price * facts[slot, LENGTH])
        if error < lowest:
            lowest, best = error, gene

    used, count = slots, 0  # The slots have served their purpose.
    for gene in range(best + 1):
        used[gene] = gene == best
    for gene in range(best, -1, -1):
        count += used[gene]
        used[code[gene, 1]] |= used[gene] & (code[gene, 0] < FIRST_INPUT)
        used[code[gene, 2]] |= used[gene] & (code[gene, 0] < LN)
    score[ERROR], score[USED_GENES], score[BEST_GENE] = lowest, count, best


@inlined
def _beats(scores: FloatArray, member: int, other: int, tie: float) -> bool:
    by = USED_GENES if abs(scores[member, ERROR] - scores[other, ERROR]) <= tie else ERROR
    return bool(scores[member, by] < scores[other, by])


@inlined
def _worst(scores: FloatArray, population: int, tie: float) -> int:
    worst = 0
    for member in range(1, population):
        if _beats(scores, worst, member, tie):
            worst = member
    return worst


@inlined
def _mutate(
    code: Codes, rate: float, operators: IntArray, inputs: int, constants: int, stream: Stream
) -> None:
    """Redraw each symbol and address with probability `rate`, by jumping from one to the next."""
    place, decay = -1.0, abs(math.log1p(-rate))
    while True:
        place += 1 + np.floor(-math.log(1 - _uniform(stream)) / decay)
        if not place < code.size:
            break
        gene, field = int(place) // 3, int(place) % 3
        kind = _uniform(stream)
        if field:
            code[gene, field] = int(kind * gene)
        elif gene and kind < 0.5:
            code[gene, 0] = operators[_below(stream, len(operators))]
        elif constants and kind >= 0.9:
            code[gene, 0] = FIRST_INPUT + inputs + _below(stream, constants)
        else:
            code[gene, 0] = FIRST_INPUT + _below(stream, inputs)


@inlined
def _nudge(constants: FloatArray, rate: float, stream: Stream) -> None:
    for index in range(len(constants)):
        if _uniform(stream) < rate:
            moved = constants[index] + 2 * _uniform(stream) - 1
            if 0 <= moved <= 1:
                constants[index] = moved
            break


@inlined
def _cross(first: Codes, second: Codes, uniform: bool, stream: Stream) -> None:
    cut, coins = 1 + _below(stream, len(first) - 1), np.uint64(0)
    for gene in range(len(first)):
        coins = _bits(stream) if gene % 64 == 0 else coins >> np.uint64(1)
        mask = -np.int64(coins & np.uint64(1)) if uniform else -np.int64(gene >= cut)
        for field in range(3):  # A swap without a branch, which coin tosses would mispredict.
            difference = (first[gene, field] ^ second[gene, field]) & mask
            first[gene, field] ^= difference
            second[gene, field] ^= difference


@inlined
def _copy(codes: Codes, constants: FloatArray, scores: FloatArray, source: int, to: int) -> None:
    for gene in range(codes.shape[1]):
        for field in range(3):
            codes[to, gene, field] = codes[source, gene, field]
    for index in range(constants.shape[1]):
        constants[to, index] = constants[source, index]
    for index in range(3):
        scores[to, index] = scores[source, index]


@kernel()
def breed(
    start: int,
    stop: int,
    all_codes: Codes,
    all_constants: FloatArray,
    all_scores: FloatArray,
    streams: Stream,
    columns: FloatArray,
    box: FloatArray,
    y: FloatArray,
    operators: IntArray,
    rules: Rules,
    first_turn: int,
    last_turn: int,
) -> None:
    """Take turns on some islands. A turn makes two chromosomes, the first ones at random.

    An island's last two places are not members. They hold the children of the current turn.
    """
    population, genes = all_codes.shape[1] - 2, all_codes.shape[2]
    inputs, rows = columns.shape
    values = np.empty((inputs + all_constants.shape[2] + genes, rows))
    facts, slots = np.empty((len(values), 4)), np.empty(genes, np.uint32)
    for slot in range(len(values)):
        facts[slot, LENGTH] = 1
    for slot in range(inputs):
        for row in range(rows):
            values[slot, row] = columns[slot, row]
        facts[slot, LOW], facts[slot, HIGH] = box[0, slot], box[1, slot]
        facts[slot, OWN_ERROR] = _error(values, slot, y, rules.fitness)[0]

    for island in range(start, stop):
        codes, constants, scores = all_codes[island], all_constants[island], all_scores[island]
        stream, worst = streams[island], -1
        for turn in range(first_turn, last_turn):
            founding = 2 * turn < population
            child = 2 * turn if founding else population
            if not founding:
                for place in range(child, child + 2):
                    parent, rival = _below(stream, population), _below(stream, population)
                    parent = rival if _beats(scores, rival, parent, rules.tie) else parent
                    _copy(codes, constants, scores, parent, place)
                if _uniform(stream) < rules.crossover:
                    _cross(codes[child], codes[child + 1], rules.uniform, stream)
            for place in range(child, child + 2):
                code, own = codes[place], constants[place]
                _mutate(
                    code, 1.0 if founding else rules.mutation, operators, inputs, len(own), stream
                )
                _nudge(own, rules.mutation, stream)
                _score(code, own, scores[place], values, facts, slots, y, rules, stream)
            if not founding:
                child += _beats(scores, child + 1, child, rules.tie)
                worst = _worst(scores, population, rules.tie) if worst < 0 else worst
                if _beats(scores, child, worst, rules.tie):
                    _copy(codes, constants, scores, child, worst)
                    worst = -1


@kernel()
def admit(codes: Codes, constants: FloatArray, scores: FloatArray, tie: float) -> None:
    """On each island, the chromosome in the first spare place replaces a worse worst member."""
    population = codes.shape[1] - 2
    for island in range(len(codes)):
        worst = _worst(scores[island], population, tie)
        if _beats(scores[island], population, worst, tie):
            _copy(codes[island], constants[island], scores[island], population, worst)
