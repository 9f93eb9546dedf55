"""What an exercise is, and what checking an answer can come to."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from random import Random
from typing import Any

import numpy as np
import torch

from course_lib._language import N_, _

__all__ = ["CodeExercise", "Diagnosis", "Mistake", "Question"]

Given = Mapping[str, Any]

LIKELY = N_("Likely mistake:")


def sentences(first: str, second: str) -> str:
    """Put one sentence after another. Japanese has no space between them."""
    # Translators: two whole sentences
    return _("{first} {second}").format(first=first, second=second)


class Status(StrEnum):
    CORRECT = "correct"
    NOT_ATTEMPTED = "not attempted"
    WRONG = "wrong"
    WRONG_SHAPE = "wrong shape"
    CRASHED = "crashed"


@dataclass(frozen=True)
class Diagnosis:
    """A mistake in words.

    Attributes:
        name: in English, whatever the language, since it identifies the mistake across a class.
        advice: in English too.
        entries: in a list, those that it accounts for, counted from 1.
        shown: the name and the advice as the learner reads them, if no catalogue has them whole.
    """

    name: str
    advice: str
    entries: tuple[int, ...] = field(default=(), kw_only=True)
    shown: tuple[str, str] | None = field(default=None, kw_only=True, compare=False, repr=False)

    def words(self) -> tuple[str, str]:
        """Return the name and the advice in the current language."""
        return self.shown or (_(self.name), _(self.advice))

    def filled(self, **fields: object) -> "Diagnosis":
        """Return the diagnosis with these values in its {fields}."""
        name, advice, *shown = (
            text.format(**fields) for text in (self.name, self.advice, *self.words())
        )
        return Diagnosis(name, advice, shown=(shown[0], shown[1]))

    def followed_by(self, other: "Diagnosis") -> "Diagnosis":
        """Return the diagnosis with another's advice after its own."""
        name, advice = self.words()
        shown = name, sentences(advice, other.words()[1])
        return Diagnosis(self.name, f"{self.advice} {other.advice}", shown=shown)

    def __str__(self) -> str:
        name, advice = self.words()
        if self.entries:
            places = ", ".join(f"#{entry}" for entry in self.entries)
            advice = sentences(advice, _("In your list: {places}.").format(places=places))
        # Translators: {label} is "Likely mistake:", and must come first
        return _("{label} {name}. {advice}").format(label=_(LIKELY), name=name, advice=advice)


@dataclass(frozen=True)
class Mistake(Diagnosis):
    """A known way to go wrong. `act` takes the solution's arguments and makes that mistake."""

    act: Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Comparison:
    """What a notebook draws in place of `text` in a message. A question has no `expected`."""

    text: str
    got: np.ndarray
    expected: np.ndarray | None
    wrong: np.ndarray | None


@dataclass(frozen=True)
class Verdict:
    """The outcome of a check. `mistake` is the English name of its first mistake, if any."""

    status: Status
    message: str
    mistake: str | None = None
    comparison: Comparison | None = None

    def explained(self, causes: Sequence[Diagnosis]) -> "Verdict":
        """Return the verdict with a line for each cause."""
        message = "\n".join([self.message, *map(str, causes)])
        return replace(self, message=message, mistake=causes[0].name if causes else None)


@dataclass(frozen=True, kw_only=True)
class Exercise:
    """What both kinds of exercise have.

    Attributes:
        id: "NN-slug". Its stub cell has the id "exercise-NN-slug". It never changes.
        solution: the worked solution, whose source is shown on request. It does not call the
            library's version of the same thing, so each is a test of the other.
        explanation: Markdown, shown with the solution.
        hints: from a nudge to nearly the answer.
        mistakes: the first that acts like the learner's answer is named.
        tolerance: how far a number may be off, as tolerance × (1 + |expected|).
        task: Markdown that sets an instructor's own exercise. The course's are set in the lessons.
    """

    id: str
    solution: Callable[..., Any]
    explanation: str = ""
    hints: Sequence[str]
    mistakes: Sequence[Mistake] = ()
    tolerance: float = 1e-4
    task: str = ""


@dataclass(frozen=True, kw_only=True)
class CodeExercise(Exercise):
    """The learner writes or fixes a function.

    Attributes:
        cases: yields tuples of arguments, smallest first, drawing on the generator.
        starter: for "find the bug", the faulty function that the stub holds.
        bug: what to say when an edited function still acts like the starter.
    """

    cases: Callable[[torch.Generator], Iterable[tuple[Any, ...]]]
    starter: Callable[..., Any] | None = None
    bug: Diagnosis | None = None

    @property
    def parameters(self) -> list[str]:
        return list(inspect.signature(self.solution).parameters)


@dataclass(frozen=True, kw_only=True)
class Question(Exercise):
    """The learner gives a value: a number, a word, or a list of either.

    Attributes:
        prompt: takes the entries of `given` and returns the text that `ask` prints.
        given: the question's numbers. `solution` and the mistakes take them as arguments too.
        vary: draws another `given`, for one student. The hints must hold for every draw.
        choices: the words that make sense as an answer, if it is made of words.
        synonyms: for each choice, other ways to say it, in English and in Japanese.
        criteria: for each choice, when it fits. Whoever chooses it wrongly is told this.
        later_mistakes: those added after a release. Unlike `mistakes`, they change no one's draw.
        lookalikes: other values for entries of `given`, which the lesson uses in its examples.
        slack: how far a whole number may be off, if it is estimated from rounded numbers.
    """

    prompt: Callable[..., str]
    given: Given = field(default_factory=dict)
    vary: Callable[[Random], Given] | None = None
    choices: Sequence[str] = ()
    synonyms: Mapping[str, Sequence[str]] = field(default_factory=dict)
    criteria: Mapping[str, str] = field(default_factory=dict)
    later_mistakes: Sequence[Mistake] = ()
    lookalikes: Sequence[Given] = ()
    slack: float = 1e-3
