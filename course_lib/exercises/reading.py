"""Read the answer to a question as people type it."""

import itertools
import math
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np

from course_lib.exercises.model import Question
from course_lib.exercises.values import as_array

_EVERYWHERE = {
    "yes": ("y", "true", "t", "1", "はい", "真", "○", "〇", "◯", "まる"),
    "no": ("n", "false", "f", "0", "いいえ", "偽", "×", "✕", "ばつ"),
}
_UNITS = {"": 1, "k": 1e3, "千": 1e3, "万": 1e4, "million": 1e6, "億": 1e8, "%": 0.01}
_NUMBER = re.compile(rf"(?:about|≈|~|約)? ?(.*?\d\.?) ?({'|'.join(_UNITS)}) ?(?:個|番目?)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([, '])\d{3}(\1\d{3})*(\.\d*)?")
_SEPARATORS = (r"[、;\n]|, ", r"[、;\n,]", r"[、;,\s]+")


def plain(answer: Any) -> Any:
    """Return the answer as numbers, strings and lists. Raise ValueError if it is anything else."""
    if isinstance(answer, np.ndarray) and answer.dtype.kind in "UO":
        answer = answer.tolist()
    if isinstance(answer, list | tuple | range):
        return [plain(part) for part in answer]
    return str(answer) if isinstance(answer, str) else as_array(answer).tolist()


def read(question: Question, answer: Any, expected: np.ndarray) -> np.ndarray:
    """Return the answer with its words and numbers in standard form, where they can be read."""
    typed = plain(answer)
    if isinstance(typed, list) and len(typed) == 1 and isinstance(typed[0], str):
        (typed,) = typed
    if isinstance(typed, str) and expected.size > 1:  # a whole list in one pair of quotes
        text = unicodedata.normalize("NFKC", typed).strip("[]() ")
        splits = (re.split(separator, text) for separator in _SEPARATORS)
        typed = next((parts for parts in splits if len(parts) == expected.size), typed)

    def standard(part: Any) -> Any:
        if isinstance(part, list):
            return [standard(one) for one in part]
        if expected.dtype.kind == "U":
            return _word(part, question)
        is_share = bool(np.all((expected >= 0) & (expected <= 1)))
        return _number(part, is_share) if isinstance(part, str) else part

    return as_array(standard(typed))


def ways_to_say(question: Question, word: str) -> tuple[str, ...]:
    """Return all that passes for one of the choices, whatever the current language."""
    return word, *question.synonyms.get(word, ()), *_EVERYWHERE.get(word, ())


def _key(word: str) -> str:
    """Return a word without its case, width, spaces and punctuation.

    The long-vowel mark goes too: a Japanese keyboard types it for a hyphen.

    >>> _key("トークンー位置") == _key("トークン-位置")
    True
    """
    text = unicodedata.normalize("NFKC", word).casefold().replace("ー", "")
    return "".join(filter(str.isalnum, text)) if any(map(str.isalpha, text)) else text.strip()


def _word(typed: str | float, question: Question) -> str | float:
    if not isinstance(typed, str) and typed not in (0, 1):
        return typed
    key = _key(typed if isinstance(typed, str) else f"{typed:g}")
    for word in question.choices:
        if key in map(_key, ways_to_say(question, word)):
            return word
    return typed


def _number(typed: str, is_share: bool) -> str | float:
    text = " ".join(unicodedata.normalize("NFKC", typed).casefold().replace("−", "-").split())
    found = _NUMBER.fullmatch(text.strip("\"'"))
    if found is None or (found[2] == "%" and not is_share):
        return typed
    digits = re.sub("[, ']", "", found[1]) if _GROUPED.fullmatch(found[1]) else found[1]
    top, _, bottom = digits.replace(",", ".").replace("⁄", "/").partition("/")
    try:
        return float(top) / float(bottom or 1) * _UNITS[found[2]]
    except (ValueError, ZeroDivisionError):
        return typed


def is_split_at_commas(got: np.ndarray, expected: np.ndarray) -> bool:
    """Say whether the answer looks like numbers with thousands separators, but without quotes."""
    if got.ndim != 1 or "U" in (got.dtype.kind, expected.dtype.kind):
        return False
    return expected.size < got.size <= 12 and any(
        all(0.01 <= (1 + abs(a)) / (1 + abs(b)) <= 100 for a, b in zip(one, expected.flat))  # noqa: B905
        for one in _rejoined(got.tolist(), expected.size)
    )


def _rejoined(parts: list[float], count: int) -> Iterator[list[float]]:
    for cuts in itertools.combinations(range(1, len(parts)), count - 1):
        groups = [parts[a:b] for a, b in itertools.pairwise((0, *cuts, len(parts)))]
        # Python refuses 036, so a group after a comma is 000, or has three digits.
        if all(
            0 < abs(head) < 1000 and all(x == 0 or 100 <= x < 1000 for x in rest)
            for head, *rest in groups
            if rest
        ):
            yield [math.fsum(x * 1000**n for n, x in enumerate(group[::-1])) for group in groups]
