"""Experiment on the learner's function. In the grader, this runs in the student's process."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from course_lib._language import N_
from course_lib.exercises.diagnosis.evidence import Evidence
from course_lib.exercises.diagnosis.repair import lost_result, repairs
from course_lib.exercises.model import Diagnosis
from course_lib.exercises.trials import Case, agree, run

_ZERO_TIMES_INFINITY = Diagnosis(
    N_("0 × ∞ is NaN"), N_("Write −∞ into its places, with masked_fill or where.")
)
_NOT_FINITE = {
    "mul": _ZERO_TIMES_INFINITY,
    "div": Diagnosis(N_("a division by 0"), N_("x / 0 is infinite, and 0 / 0 is NaN.")),
    "softmax": Diagnosis(N_("a softmax of a row that holds +∞ or only −∞"), N_("Print its input.")),
    "log": Diagnosis(N_("the logarithm of a number that is not positive"), N_("Print its input.")),
    "sqrt": Diagnosis(N_("the square root of a negative number"), N_("Print its input.")),
    "pow": Diagnosis(N_("a power that has no finite value"), N_("Is its base 0, or negative?")),
    "mean": Diagnosis(N_("a mean of nothing"), N_("Is a slice empty? Its end is not included.")),
    "": Diagnosis(N_("a result that is NaN or infinite"), N_("Print the inputs of that step.")),
}
_NO_EFFECT = Diagnosis(
    N_("the argument `{name}` has no effect"),
    N_("Your result stays the same when `{name}` changes. Where should it be used?"),
)


@dataclass
class Clues:
    """What the experiments found. It changes the message, and never the status."""

    not_finite: list[Diagnosis] = field(default_factory=list)
    unused: list[Diagnosis] = field(default_factory=list)
    repairs: list[Diagnosis] = field(default_factory=list)

    def is_cause_known(self) -> bool:
        """Any other NaN is only a symptom, of a mistake in an earlier step."""
        return any(cause.name == _ZERO_TIMES_INFINITY.name for cause in self.not_finite)


def examine(function: Callable[..., Any], evidence: Evidence) -> Clues:
    """Return the clues, unless the answer is right or blank."""
    clues = Clues()
    if not evidence.failing or all(outcome.blank for outcome in evidence.got):
        return clues
    with suppress(Exception):  # the function is anyone's, and a failed experiment is no verdict
        if not any(evidence.is_like(theirs) for _, theirs in evidence.known):
            clues.not_finite = _first_not_finite(function, evidence)
            clues.unused = _unused(function, evidence)
            clues.repairs = repairs(function, evidence)
        else:  # the learner may have written the missing step, and lost its result
            clues.repairs = lost_result(function, evidence)
    return clues


class _Alarm(TorchFunctionMode):
    """Raises, as NumPy can, at the first step that makes the kind of number that it looks for."""

    def __init__(self, is_bad: Callable[[torch.Tensor], torch.Tensor]) -> None:
        super().__init__()
        self.is_bad = is_bad

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if torch.is_tensor(result) and self.is_bad(result).any():
            raise FloatingPointError(func.__name__)
        return result


def _first_not_finite(function: Callable[..., Any], evidence: Evidence) -> list[Diagnosis]:
    for n in evidence.failing:
        got, wanted = evidence.got[n].value, evidence.wanted[n].value
        if got is None or wanted is None or got.dtype.kind != "f":
            continue
        if np.isfinite(got).all() or not np.isfinite(wanted).all():
            continue
        has_nan = np.isnan(got).any()
        with (
            _Alarm(torch.isnan if has_nan else torch.isinf),
            np.errstate(invalid="raise", divide="ignore" if has_nan else "raise"),
        ):
            (outcome,) = run(function, [evidence.cases[n]], evidence.flavour)
        if outcome.error.startswith("FloatingPointError"):
            step = outcome.error.split()[-1]
            cause = next(cause for key, cause in _NOT_FINITE.items() if key in step)
            if not has_nan and cause is _NOT_FINITE[""]:
                return []  # the infinity was put there on purpose
            if ": " not in outcome.where:
                return [cause]
            place = Diagnosis(cause.name, N_("It first arises in `{code}`."))
            return [place.filled(code=outcome.where.partition(": ")[2]).followed_by(cause)]
    return []


def _unused(function: Callable[..., Any], evidence: Evidence) -> list[Diagnosis]:
    """Name each argument whose value changes the solution's result, and never the answer's."""
    found = []
    usable = [n for n, outcome in enumerate(evidence.got) if outcome.value is not None]
    got, wanted = ([outcomes[n] for n in usable] for outcomes in (evidence.got, evidence.wanted))
    for index, name in enumerate(evidence.exercise.parameters if usable else ()):
        matters = False
        for way in range(3):
            cases = [_changed(evidence.cases[n], index, way) for n in usable]
            if not agree(run(function, cases, evidence.flavour), got, 1e-9):
                break
            matters |= not agree(run(evidence.exercise.solution, cases), wanted, 1e-3)
        else:
            if matters:
                found.append(_NO_EFFECT.filled(name=name))
    return found


def _changed(case: Case, index: int, way: int) -> Case:
    x = case[index]
    if torch.is_tensor(x):
        x = (x.flatten().roll(1).view_as(x), x * 2 + 1, x * 0)[way]
    elif isinstance(x, int | float):
        x = (x + 1, x * 4, x - 1)[way]
    return (*case[:index], x, *case[index + 1 :])
