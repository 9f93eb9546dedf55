"""Choose the explanation of a wrong function that has the strongest evidence."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from course_lib._language import N_
from course_lib.exercises.diagnosis.clues import Clues
from course_lib.exercises.diagnosis.crashes import explain_error
from course_lib.exercises.diagnosis.edits import Edit
from course_lib.exercises.diagnosis.evidence import Evidence
from course_lib.exercises.diagnosis.mutants import mutable
from course_lib.exercises.diagnosis.relations import (
    Pairs,
    exact_relation,
    fitted_relation,
    is_varied,
    loose_relation,
    paired,
)
from course_lib.exercises.diagnosis.wording import as_mistake, can_be_named
from course_lib.exercises.model import Diagnosis
from course_lib.exercises.trials import Outcome, agree, quietly, run, run_one

_STILL_THERE = Diagnosis(
    N_("the first bug is still there"),
    N_("Your function gives the same results as the one handed out."),
)
_NO_RETURN = Diagnosis(
    N_("`return` missing"), N_("A function gives back only what follows `return`.")
)
_IN_PLACE = Diagnosis(
    N_("the input changed in place"),
    N_(
        "Your function writes to its argument. "
        "If it reads those entries again, it gets the new ones."
    ),
)


def diagnose_function(evidence: Evidence, clues: Clues) -> list[Diagnosis]:
    """Return the mistakes that account for the outcomes on all the inputs, or nothing."""
    with quietly(), np.errstate(all="ignore"):
        for causes in _ranked(evidence, clues):
            if found := [cause for cause in causes if cause]:
                return found
    return []


def _ranked(evidence: Evidence, clues: Clues) -> Iterator[Sequence[Diagnosis | None]]:
    exercise, got, tolerance = evidence.exercise, evidence.got, evidence.tolerance
    first = got[evidence.failing[0]]
    has_rows = any(np.ndim(one.value) > 1 for one in evidence.wanted if one.value is not None)
    crash = explain_error(first.error, has_rows)
    if any(one.value is not None for one in got):
        if alike := [known for known, theirs in evidence.known if evidence.is_like(theirs)]:
            yield clues.repairs or alike[:1]
        if exercise.starter and evidence.is_like(run(exercise.starter, evidence.cases)):
            yield [exercise.bug] if exercise.bug else [_STILL_THERE, *clues.repairs]
    if first.error:
        yield _stops_like_a_known_mistake(evidence)
    pairs = paired(got, evidence.wanted)
    if clues.is_cause_known():
        yield clues.not_finite
    if first.returned_none:
        yield [_NO_RETURN]
    if first.error or clues.not_finite:
        origin = clues.repairs or _apart_from_crashes(evidence)
        yield [
            crash,
            *clues.not_finite,
            *(origin or (_like_a_mutant(evidence) if is_varied(pairs) else ())),
        ]
    if len(clues.repairs) == 1:
        yield clues.repairs
    yield [exact_relation(pairs, tolerance)]
    yield clues.unused
    if is_varied(pairs):
        yield _like_a_mutant(evidence)
    yield clues.repairs
    yield _with_a_known_mistake(evidence, exact_relation)
    yield [fitted_relation(pairs, tolerance)]
    yield _with_a_known_mistake(evidence, fitted_relation)
    yield _apart_from_crashes(evidence)
    yield _in_part(evidence)
    yield _fixed_axes(evidence)
    yield [loose_relation(pairs, tolerance)]
    if all(got[n].changed_input for n in evidence.failing) and _starts_right(evidence):
        yield [_IN_PLACE]


def _stops_like_a_known_mistake(evidence: Evidence) -> list[Diagnosis]:
    """An exercise's own stand-ins raise errors that only one mistake causes."""
    errors = [one.error for one in evidence.got]
    alike = (known for known, theirs in evidence.known if [one.error for one in theirs] == errors)
    return list(itertools.islice(alike, all(errors)))


def _with_a_known_mistake(
    evidence: Evidence, relation: Callable[[Pairs, float], Diagnosis | None]
) -> list[Diagnosis]:
    for known, theirs in evidence.known:
        if also := relation(paired(evidence.got, theirs), evidence.tolerance):
            return [known, also]
    return []


def _starts_right(evidence: Evidence) -> bool:
    """The first number is written before any input has changed, so it should be right."""
    pairs = paired(evidence.got, evidence.wanted)
    return bool(pairs) and all(
        g.shape == w.shape and np.isclose(g.flat[0], w.flat[0], atol=1e-4) for g, w in pairs
    )


def _apart_from_crashes(evidence: Evidence) -> list[Diagnosis]:
    """Return a known mistake that the answer makes on every input that does not stop it."""
    ran = [n for n, outcome in enumerate(evidence.got) if not outcome.error]
    return [
        known
        for known, theirs in evidence.known
        if len(set(ran) & set(evidence.failing)) >= 2
        and all(evidence.got[n].matches(theirs[n], evidence.tolerance) for n in ran)
    ][:1]


def _in_part(evidence: Evidence) -> list[Diagnosis]:
    """Return a known mistake that gives a wrong result exactly, where a second has no effect."""
    for known, theirs in evidence.known:
        for n in evidence.failing:
            got = evidence.got[n]
            is_telling = got.value is not None and len(np.unique(got.value)) >= 4
            if is_telling and got.matches(theirs[n], evidence.tolerance):
                return [known.followed_by(Diagnosis("", N_("Something else is wrong too.")))]
    return []


def _fixed_axes(evidence: Evidence) -> list[Diagnosis]:
    """Notice an answer that is right for one number of axes of its input, and for no other."""
    axes = [getattr(case[0], "ndim", 0) for case in evidence.cases]
    right = {count for n, count in enumerate(axes) if n not in evidence.failing}
    wrong = {axes[n] for n in evidence.failing}
    if len(right) != 1 or len(wrong) < 2 or right & wrong:
        return []
    advice = N_("It is right only when the input has {count} axes. Count axes from the end.")
    return [Diagnosis(N_("a fixed number of axes assumed"), advice).filled(count=right.pop())]


def _like_a_mutant(evidence: Evidence) -> list[Diagnosis]:
    """Return an edit that makes the solution act like the answer, or two known mistakes that do."""
    code, tolerance = mutable(evidence.exercise.solution), evidence.tolerance
    if code is None:
        return []
    probe = evidence.failing[-1]
    makes: dict[Diagnosis, Edit] = {}

    def acts(edit: Edit, *candidates: list[Outcome]) -> list[bool]:
        mutant = code.mutant(edit)
        outcome = run_one(mutant, evidence.cases[probe]) if mutant else Outcome()
        return [
            mutant is not None
            and outcome.matches(theirs[probe], tolerance)
            and agree([run_one(mutant, case) for case in evidence.cases], theirs, tolerance)
            for theirs in candidates
        ]

    for edit in code.edits():
        if not can_be_named(edit, code.tree):
            continue
        like_answer, *like_known = acts(edit, evidence.got, *(o for _, o in evidence.known))
        if like_answer:
            return [as_mistake(edit, code.tree)]
        for known, _ in itertools.compress(evidence.known, like_known):
            makes.setdefault(known, edit)
    for (one, first), (other, second) in itertools.combinations(makes.items(), 2):
        if acts(Edit(first.kind, first.changes + second.changes), evidence.got)[0]:
            return [one, other]
    return []
