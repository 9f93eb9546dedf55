"""Explain a wrong answer to a question: as a whole if possible, and otherwise entry by entry."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from course_lib._language import N_, _
from course_lib.exercises.diagnosis.guesses import (
    Guess,
    chance,
    factor_guesses,
    known_guesses,
    looks_like,
    mutant_guesses,
    numbers_in,
    simple_guesses,
    step_guesses,
)
from course_lib.exercises.model import Diagnosis, Mistake, Question
from course_lib.exercises.texts import choice_of, translated

_REVERSED = Diagnosis(
    N_("the order reversed"), N_("Give the entries in the order that the question asks.")
)
_DISORDER = Diagnosis(
    N_("entries in the wrong order"), N_("The right values are there, in other places.")
)
_COPIED = Diagnosis(
    N_("a list copied from the question"), N_("That list is an input. What is asked for?")
)
_COARSE = Diagnosis(N_("rounded too much"), N_("That is close. Keep more digits, in every step."))
_FRACTION = Diagnosis(
    N_("not a whole number"), N_("The answer is a count or an index. What remains to do?")
)


class _Tier(NamedTuple):
    """Guesses of one kind. The more far-fetched they are, the more evidence they need."""

    guesses: list[Guess]
    most_chance: float
    digits: int = 1


def diagnose_value(
    question: Question, got: np.ndarray, expected: np.ndarray, wrong: np.ndarray, whole: np.ndarray
) -> list[Diagnosis]:
    """All arrays are flat. `whole` is True where the right value is an integer by its nature."""
    tolerance = np.where(whole, 0, question.tolerance)
    known = list(known_guesses(question, expected))
    for cause, values in known:
        if looks_like(got, values, tolerance).all():
            return [cause]
    if got.dtype.kind == "U":
        found = _parts(known, got, expected, wrong, tolerance)
        for n in map(int, np.flatnonzero(wrong)):
            if n not in found and got[n] in question.criteria:
                found[n] = _does_not_fit(question, str(got[n]))
        return _numbered(found, got) or _order(got, expected, tolerance)
    if got.size > 1 and got.tolist() in [x for x in question.given.values() if isinstance(x, list)]:
        return [_COPIED]
    if reordered := _order(got, expected, tolerance):
        return reordered
    found = _parts(known, got, expected, wrong, tolerance)
    if len(found) == wrong.sum():
        return _numbered(found, got)

    given = numbers_in(question.given)
    omitted, changed = mutant_guesses(question, expected)
    tiers = [
        _Tier([guess for guess in known if isinstance(guess[0], Mistake)], 0.3, digits=3),
        _Tier(list(step_guesses(question, expected)), 0.3, digits=2),
        _Tier(list(simple_guesses(expected)), 0.35, digits=2),
        _Tier(omitted, 0.15, digits=2),
        _Tier(list(_twice_wrong(known)), 0.15, digits=3),
        _Tier(list(factor_guesses(question, expected)), 0.15, digits=2),
        _Tier(changed, 0.1, digits=3),
    ]
    if len(np.unique(got[wrong])) > 1 and not found:
        digits = sum(map(_digits, got[wrong]))
        for tier in tiers:
            for cause, values in tier.guesses if digits >= 2 * tier.digits else ():
                if looks_like(got, values, tolerance).all():
                    return [cause]
    for n in map(int, np.flatnonzero(wrong)):
        # 0, or a number that stands in the question, fits many explanations by chance.
        if n in found or not np.isfinite(got[n]) or got[n] == 0:
            continue
        if not whole[n] and _is_coarse(got[n], expected[n]):
            found[n] = _COARSE
        elif (
            got.size == 1 or got[n] not in [*given, *expected] or abs(got[n] - expected[n]) == 1
        ) and (likely := _entry(tiers, got[n], n, float(tolerance[n]))):
            found[n] = likely
        if n not in found and whole[n] and got[n] % 1:
            found[n] = _FRACTION
    return _numbered(found, got)


def _does_not_fit(question: Question, word: str) -> Diagnosis:
    name, advice = N_('"{word}" chosen where it does not fit'), question.criteria[word]
    shown = _(name).format(word=choice_of(question, word)), translated(question, advice)
    return Diagnosis(name.format(word=word), advice, shown=shown)


def _order(got: np.ndarray, expected: np.ndarray, tolerance: np.ndarray) -> list[Diagnosis]:
    if got.size > 1 and looks_like(got, expected[::-1], tolerance[::-1]).all():
        return [_REVERSED]
    return [_DISORDER] if looks_like(np.sort(got), np.sort(expected), tolerance).all() else []


def _parts(
    known: list[Guess],
    got: np.ndarray,
    expected: np.ndarray,
    wrong: np.ndarray,
    tolerance: np.ndarray,
) -> dict[int, Diagnosis]:
    """Return the known mistakes of which the answer shows every effect, by the entries affected."""
    found: dict[int, Diagnosis] = {}
    for cause, values in known:
        affected = ~looks_like(values, expected, tolerance)
        if (looks_like(got, values, tolerance) & wrong)[affected].all():
            found = dict.fromkeys(map(int, np.flatnonzero(affected)), cause) | found
    return found


def _twice_wrong(known: list[Guess]) -> Iterator[Guess]:
    for first, values in known:
        for second, changed in itertools.islice(simple_guesses(values), 8):
            name, both = N_("{first}, and also {second}"), first.followed_by(second)
            shown = _(name).format(first=first.words()[0], second=second.words()[0])
            name = name.format(first=first.name, second=second.name)
            yield Diagnosis(name, both.advice, shown=(shown, both.words()[1])), changed


def _entry(tiers: list[_Tier], value: float, n: int, tolerance: float) -> Diagnosis | None:
    """Return the simplest guess that fits, unless the guesses so far would fit almost anything."""
    so_far: list[float] = []
    for tier in tiers:
        so_far += [values[n] for _, values in tier.guesses]
        close = tolerance if tier.digits < 3 else min(tolerance, 0.002)
        for cause, values in tier.guesses if _digits(value) >= tier.digits else ():
            if looks_like(np.array(value), values[n], close):
                return cause if chance(value, np.array(so_far), close) <= tier.most_chance else None
    return None


def _digits(value: float) -> int:
    """Count significant digits. A small number's size tells as much as one more would."""
    return len(f"{abs(value):g}".replace(".", "").lstrip("0")) + (abs(value) < 0.1)


def _is_coarse(value: float, right: float) -> bool:
    rounded = [float(f"{right:.{digits}g}") for digits in (1, 2)] + [round(right), int(right)]
    return value in rounded and abs(value - right) < 0.15 * abs(right)


def _numbered(found: dict[int, Diagnosis], got: np.ndarray) -> list[Diagnosis]:
    if got.size == 1:
        return list(found.values())
    return [
        replace(cause, entries=tuple(n + 1 for n in sorted(found) if found[n] == cause))
        for cause in dict.fromkeys(found[n] for n in sorted(found))
    ]
