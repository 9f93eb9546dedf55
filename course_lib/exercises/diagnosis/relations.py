"""Find how an answer's results relate to other results, in the same way on every input."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from course_lib._language import N_
from course_lib.exercises.model import Diagnosis
from course_lib.exercises.trials import Outcome
from course_lib.exercises.values import differences, same

Pairs = list[tuple[np.ndarray, np.ndarray]]
Change = Callable[[np.ndarray], Any]


def paired(got: list[Outcome], wanted: list[Outcome]) -> Pairs:
    """Return the results side by side, or nothing unless all are numbers."""
    pairs = [
        (one.value, other.value)
        for one, other in zip(got, wanted, strict=True)
        if one.value is not None and other.value is not None and one.value.dtype.kind == "f"
    ]
    return pairs if len(pairs) == len(got) else []


def is_varied(pairs: Pairs) -> bool:
    """Say whether the answer gives more than one number. A constant fits much by chance."""
    numbers = np.concatenate([[], *(got.ravel() for got, _ in pairs)])
    return len(np.unique(numbers.round(5))) > 1


def _changes() -> Iterator[tuple[Diagnosis, Change]]:
    """Yield a mistake, and what it does to a right result."""
    yield (
        Diagnosis(N_("the sign flipped"), N_("Every number is right except for its sign.")),
        np.negative,
    )
    yield (
        Diagnosis(
            N_("signs lost"), N_("The sizes are right, but negative numbers come out positive.")
        ),
        np.abs,
    )
    yield (
        Diagnosis(N_("off by one"), N_("Every number is 1 too large. Counting starts at 0.")),
        lambda x: x + 1,
    )
    yield Diagnosis(N_("off by one"), N_("Every number is 1 too small.")), lambda x: x - 1
    advice = N_("The fractions are cut off. Look for //, int, or an array of integers.")
    for cut in (np.trunc, np.floor):
        yield Diagnosis(N_("integer truncation"), advice), cut
    for digits in range(4):
        yield (
            Diagnosis(N_("the result rounded"), N_("Return it without rounding.")),
            partial(np.round, decimals=digits),
        )
    yield (
        Diagnosis(N_("a division upside down"), N_("Each number is 1 over the right one.")),
        np.reciprocal,
    )
    yield Diagnosis(N_("the result squared"), N_("Is a square root missing?")), np.square
    yield (
        Diagnosis(N_("a square root too many"), N_("Each number is the root of the right one.")),
        np.sqrt,
    )
    for log in (np.log, np.log2):
        yield (
            Diagnosis(
                N_("the last power missing"), N_("Each number is the logarithm of the right one.")
            ),
            log,
        )
    for exp in (np.exp, np.exp2):
        yield (
            Diagnosis(N_("a power too many"), N_("The right number is the logarithm of yours.")),
            exp,
        )
    yield (
        Diagnosis(N_("the result transposed"), N_("Rows and columns are the other way round.")),
        np.transpose,
    )
    advice = N_("Does one row overwrite the others? In [row] * n, all rows are one list.")
    yield (
        Diagnosis(N_("the last row everywhere"), advice),
        lambda x: np.broadcast_to(x[-1], x.shape),
    )
    advice = N_("Does the row's index reach your formula?")
    yield (
        Diagnosis(N_("the first row everywhere"), advice),
        lambda x: np.broadcast_to(x[0], x.shape),
    )
    yield (
        Diagnosis(
            N_("the result flattened"), N_("The numbers are right. Give them the right shape.")
        ),
        np.ravel,
    )
    advice = N_("The numbers are right. Compare your axes with the docstring.")
    for start, end in itertools.permutations((0, 1, -1), 2):
        yield (
            Diagnosis(N_("axes in the wrong order"), advice),
            partial(np.moveaxis, source=start, destination=end),
        )
    for axis in (0, 1, -1):
        advice = N_("The numbers are right, but not their order along axis {axis}.")
        yield (
            Diagnosis(N_("the order reversed"), advice).filled(axis=axis),
            partial(np.flip, axis=axis),
        )
        for by in (1, -1):
            yield (
                Diagnosis(N_("shifted by one place"), advice).filled(axis=axis),
                partial(np.roll, shift=by, axis=axis),
            )
    advice = N_("Something is added up or averaged that should be kept apart.")
    for reduce, along in itertools.product((np.sum, np.mean), (None, 0, -1)):
        yield Diagnosis(N_("a sum or mean too many"), advice), partial(reduce, axis=along)
    for axis in (0, 1):
        for end, name in ((0, N_("the start left out")), (-1, N_("the end left out"))):
            advice = N_("Axis {axis} is too short by one. Check the limits of your range or slice.")
            yield Diagnosis(name, advice).filled(axis=axis), partial(np.delete, obj=end, axis=axis)
        advice = N_("Only index 0 of axis {axis} is returned. Is `return` inside a loop?")
        yield (
            Diagnosis(N_("only the first part returned"), advice).filled(axis=axis),
            partial(np.take, indices=0, axis=axis),
        )
        advice = N_(
            "Only the last index of axis {axis} is returned. Does a loop overwrite the rest?"
        )
        yield (
            Diagnosis(N_("only the last part returned"), advice).filled(axis=axis),
            partial(np.take, indices=-1, axis=axis),
        )


def _cures() -> Iterator[tuple[Diagnosis, Change]]:
    """Yield a mistake, and what makes a result with that mistake right."""
    advice = N_("Your numbers are right, but they still have to be combined.")
    for along in (None, 0, 1, -1):
        yield Diagnosis(N_("a mean missing"), advice), partial(np.mean, axis=along)
        yield Diagnosis(N_("a sum missing"), advice), partial(np.sum, axis=along)
    for axis, end in itertools.product((0, 1), (0, -1)):
        advice = N_("Axis {axis} is too long by one. Check the limits of your range or slice.")
        yield (
            Diagnosis(N_("one entry too many"), advice).filled(axis=axis),
            partial(np.delete, obj=end, axis=axis),
        )
    advice = N_("Each row should add up to 1, and yours do not. Divide by the row's total.")
    yield Diagnosis(N_("rows not normalised"), advice), lambda x: x / x.sum(-1, keepdims=True)


def exact_relation(pairs: Pairs, tolerance: float) -> Diagnosis | None:
    """Return the one simple change that accounts for every number."""

    def holds(change: Change, cured: bool = False) -> bool:
        try:
            sides = ((change(g), w) if cured else (g, change(w)) for g, w in pairs)
            return all(same(np.asarray(a), np.asarray(b), tolerance) for a, b in sides)
        except (ValueError, IndexError):  # there is no such axis
            return False

    if not is_varied(pairs):
        return None
    for cause, change in _changes():
        if holds(change):
            return cause
    if all(same(got.squeeze(), wanted.squeeze(), tolerance) for got, wanted in pairs):
        advice = N_("The numbers are right. Look at keepdim, squeeze and square brackets.")
        return Diagnosis(N_("an axis of length 1 added or lost"), advice)
    for cause, change in _cures():
        if holds(change, cured=True):
            return cause
    if all(same(got.ravel(), wanted.ravel(), tolerance) for got, wanted in pairs):
        return Diagnosis(
            N_("the wrong shape"), N_("The numbers are right, and in order. Reshape them.")
        )
    if _is_start(pairs, tolerance):
        return Diagnosis(
            N_("only the start returned"), N_("It is right so far. Does a loop end early?")
        )
    if _is_start([(wanted, got) for got, wanted in pairs], tolerance):
        return Diagnosis(
            N_("too many entries"), N_("The start is right. Where should the result end?")
        )
    return None


def _is_start(pairs: Pairs, tolerance: float) -> bool:
    return all(
        a.ndim == b.ndim > 0 and same(a, b[tuple(map(slice, a.shape))], tolerance) for a, b in pairs
    )


def fitted_relation(pairs: Pairs, tolerance: float) -> Diagnosis | None:
    """Return a factor or an added number that accounts for every result."""
    if not is_varied(pairs) or any(got.shape != wanted.shape for got, wanted in pairs):
        return None
    got, wanted = (np.concatenate([pair[side].ravel() for pair in pairs]) for side in (0, 1))
    if factor := _factor(got, wanted, tolerance):
        cause = Diagnosis(
            N_("a constant factor"), N_("Every number is multiplied by {factor:.4g}.")
        )
        return cause.filled(factor=factor)
    if np.isfinite(gap := (got - wanted)[0]) and same(got, wanted + gap, tolerance):
        return Diagnosis(N_("a constant added"), N_("Every number is off by {gap:.4g}.")).filled(
            gap=gap
        )
    wrong = [
        (g, w) for g, w in pairs if not same(g, w, tolerance) and np.unique(w[w != 0]).size > 1
    ]
    if sum(g.size - 1 for g, _ in wrong) >= 4 and all(_factor(*one, tolerance) for one in wrong):
        advice = N_("All numbers of one result are off by one factor, which depends on the input.")
        return Diagnosis(N_("the wrong scale"), advice)
    return None


def loose_relation(pairs: Pairs, tolerance: float) -> Diagnosis | None:
    """Return a pattern that says where to look, though it does not predict every number."""
    if not pairs or any(got.shape != wanted.shape for got, wanted in pairs):
        return _shapes(pairs)
    wrong = [(g, w) for g, w in pairs if not same(g, w, tolerance) and g.size > 2]
    if len(wrong) < 2:
        return None
    for axis, name in ((0, "rows"), (-1, "columns"), (None, "entries")):
        if all(same(np.sort(g, axis), np.sort(w, axis), tolerance) for g, w in wrong):
            which = name if wrong[0][0].ndim > 1 else "entries"
            return Diagnosis(_DISORDER[which], N_("All the right numbers are there."))
    for name, part in _PARTS:
        if all(g.ndim >= len(part) for g, _ in wrong) and _only(part, wrong, tolerance):
            return Diagnosis(name, N_("All the other entries are right, on every input."))
    if all(w.ndim == 2 and np.allclose(w.sum(1), 1) for _, w in pairs) and not any(
        np.allclose(g.sum(1), 1, atol=1e-3) for g, _ in wrong
    ):
        return Diagnosis(
            N_("rows that do not add up to 1"), N_("Is some weight lost, or counted twice?")
        )
    return None


_DISORDER = {
    "rows": N_("rows in the wrong order"),
    "columns": N_("columns in the wrong order"),
    "entries": N_("entries in the wrong order"),
}
_PARTS = [
    (N_("only the first row or entry is wrong"), np.index_exp[0]),
    (N_("only the last row or entry is wrong"), np.index_exp[-1]),
    (N_("only the first column is wrong"), np.index_exp[:, 0]),
    (N_("only the last column is wrong"), np.index_exp[:, -1]),
    (N_("only the even columns are wrong"), np.index_exp[:, 0::2]),
    (N_("only the odd columns are wrong"), np.index_exp[:, 1::2]),
]


def _only(part: tuple, wrong: Pairs, tolerance: float) -> bool:
    rest = 0
    for got, wanted in wrong:
        outside = np.ones(got.shape, bool)
        outside[part] = False
        if differences(got, wanted, tolerance)[outside].any():
            return False
        rest += int(np.count_nonzero(wanted[outside]))
    return rest >= 6


def _factor(got: np.ndarray, wanted: np.ndarray, tolerance: float) -> float | None:
    factor = float(np.sum(got * wanted) / np.sum(wanted * wanted))
    fits = np.isfinite(factor) and factor and same(got / factor, wanted, tolerance)
    return factor if fits and len(np.unique(wanted[wanted != 0])) > 1 else None


def _shapes(pairs: Pairs) -> Diagnosis | None:
    extra = {got.ndim - wanted.ndim for got, wanted in pairs}
    if extra and min(extra) > 0:
        return Diagnosis(
            N_("an axis too many"), N_("Is a sum missing, or did broadcasting add an axis?")
        )
    if extra and max(extra) < 0:
        return Diagnosis(N_("an axis missing"), N_("Did a sum, an index or a join remove an axis?"))
    for axis in range(min(got.ndim for got, _ in pairs) if extra == {0} else 0):
        sizes = [(got.shape[axis], wanted.shape[axis]) for got, wanted in pairs]
        if {a - b for a, b in sizes} in ({1}, {-1}):
            advice = N_("Count the entries along axis {axis}.")
            return Diagnosis(N_("a length off by one"), advice).filled(axis=axis)
        if all(a == 2 * b for a, b in sizes) or all(2 * a == b for a, b in sizes):
            advice = N_("Along axis {axis}, do you need an entry per pair, or per dimension?")
            return Diagnosis(N_("a length off by a factor of 2"), advice).filled(axis=axis)
    return None
