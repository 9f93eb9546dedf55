"""Call a learner's function on an exercise's inputs, and record what came of each call."""

import copy
import io
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from course_lib._language import _
from course_lib.exercises.model import CodeExercise
from course_lib.exercises.values import as_array, same

Case = tuple[Any, ...]

MOST_NUMBERS = 100_000  # far more than any exercise asks for

# An answer may be written for torch or for NumPy. It is right if it is right on any of these.
_FLAVOURS: tuple[Callable[[torch.Tensor], Any], ...] = (
    lambda x: x.float().clone() if x.is_floating_point() else x.clone(),
    lambda x: (x.double() if x.is_floating_point() else x).numpy().copy(),
    lambda x: x.double().clone() if x.is_floating_point() else x.clone(),
)


@dataclass(frozen=True)
class Outcome:
    """What one call came to: a value, an error and its place, or why the result is unusable."""

    value: np.ndarray | None = None
    error: str = ""
    where: str = ""
    unusable: str = ""
    blank: bool = False
    printed: str = ""
    returned_none: bool = False
    changed_input: bool = False

    def matches(self, other: "Outcome", tolerance: float) -> bool:
        if self.value is None or other.value is None:
            return False
        return same(self.value, other.value, tolerance)


class _Excerpt(io.StringIO):
    """A stream that keeps only the start of what is written to it."""

    def write(self, text: str) -> int:
        if (room := 4000 - self.tell()) > 0:
            super().write(text[:room])
        return len(text)


def cases_of(exercise: CodeExercise) -> list[Case]:
    """Return the inputs on which the exercise is checked. They are the same every time."""
    return list(exercise.cases(torch.Generator().manual_seed(0)))


def trials(function: Callable[..., Any], cases: Sequence[Case]) -> Iterator[list[Outcome]]:
    """Yield the outcomes on all the cases, once for each kind of array."""
    return (run(function, cases, flavour) for flavour in range(len(_FLAVOURS)))


def agree(ours: Sequence[Outcome], theirs: Sequence[Outcome], tolerance: float) -> bool:
    """Say whether two functions gave the same value on every case."""
    return all(a.matches(b, tolerance) for a, b in zip(ours, theirs, strict=True))


@contextmanager
def quietly() -> Iterator[None]:
    """Hide warnings and printed text, and leave torch's random state as it was."""
    with warnings.catch_warnings(), torch.random.fork_rng(devices=[]), redirect_stdout(_Excerpt()):
        warnings.simplefilter("ignore")
        yield


def run(function: Callable[..., Any], cases: Sequence[Case], flavour: int = 0) -> list[Outcome]:
    """Return the outcome on a fresh copy of each case, with all that describes it to a learner."""
    outcomes = []
    with quietly():
        for case in cases:
            arguments = _fresh(case, flavour)
            with redirect_stdout(_Excerpt()) as printed:
                outcome = _call(function, arguments, locate=True)
            changed = any(
                old.tolist() != new.tolist()
                for old, new in zip(case, arguments, strict=True)
                if torch.is_tensor(old) and old.dtype != torch.float64
            )
            outcomes.append(replace(outcome, printed=printed.getvalue(), changed_input=changed))
    return outcomes


def run_one(function: Callable[..., Any], case: Case, flavour: int = 0) -> Outcome:
    """Return the bare outcome on one case, for a search that is running `quietly`."""
    return _call(function, _fresh(case, flavour), locate=False)


def _fresh(case: Case, flavour: int) -> list[Any]:
    return [_FLAVOURS[flavour](x) if torch.is_tensor(x) else copy.deepcopy(x) for x in case]


def _call(function: Callable[..., Any], arguments: list[Any], locate: bool) -> Outcome:
    try:
        result = function(*arguments)
    except (Exception, SystemExit) as error:
        # torch raises NotImplementedError too, but always with a message.
        blank = isinstance(error, NotImplementedError) and not error.args
        text = f"{type(error).__name__}: {str(error)[:300]}".removesuffix(": ")
        return Outcome(error=text, where=_where(error) if locate else "", blank=blank)
    if result is None or result is ...:
        reason = _("it returned nothing. Is a `return` missing?")
        blank = result is ... or _has_no_body(function)
        return Outcome(unusable=reason, blank=blank, returned_none=True)
    try:
        value = as_array(result)
    except (ValueError, TypeError, RuntimeError) as error:
        return Outcome(unusable=_("{reason}.").format(reason=error))
    if value.size > MOST_NUMBERS:
        reason = _("it is far too large, with the shape {shape}.")
        return Outcome(unusable=reason.format(shape=value.shape))
    return Outcome(value)


def _has_no_body(function: Callable[..., Any]) -> bool:
    """Say whether a function holds nothing but a docstring, `pass` or `...`."""
    code = getattr(function, "__code__", None)
    return code is not None and len(code.co_code) <= len((lambda: None).__code__.co_code) + 2


def _where(error: BaseException) -> str:
    """Return the learner's last line on the way to the error; nothing if it was never entered."""
    frames = traceback.extract_tb(error.__traceback__)[1:]  # frame 0 is our own call
    if not frames:
        return ""
    own = [frame for frame in frames if frame.filename == frames[0].filename][-1]
    # Translators: a colon and the line's code follow, so use no colon
    place = _("in {function}, line {line}").format(function=own.name, line=own.lineno)
    return f"  {place}" + (f": {own.line}" if own.line else "")
