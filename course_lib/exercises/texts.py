"""Translate the texts of an exercise's definition, at the moment when they are shown.

They are not marked in the source: tools/translation finds them by walking the registry.
"""

import inspect
import io
import re
import tokenize
from collections.abc import Iterator

import numpy as np

from course_lib._language import _
from course_lib.exercises.model import Exercise, Question
from course_lib.exercises.own import OWN


def translated(exercise: Exercise, text: str) -> str:
    """An instructor's own exercise stays as written, even where it repeats one of our texts."""
    return text if exercise.id in OWN else _(text)


def explanation_message(exercise: Exercise) -> str:
    """Return the explanation with each paragraph on one line, as the catalogue has it."""
    return re.sub(r"(?<!\n)\n(?!\n)", " ", inspect.cleandoc(exercise.explanation))


def explanation_of(exercise: Exercise) -> str:
    message = explanation_message(exercise)
    text = translated(exercise, message)
    return inspect.cleandoc(exercise.explanation) if text == message else text


def choice_message(word: str) -> str:
    """The quotes keep a choice apart from the same word in a figure or on a page."""
    return f'"{word}"'


def choice_of(question: Question, word: str) -> str:
    """Return a choice in the current language. Any other word stays as it is."""
    message = choice_message(word)
    text = translated(question, message) if word in question.choices else message
    return word if text == message else text.strip('"「」')


def as_typed(question: Question, answer: np.ndarray) -> np.ndarray:
    """Return an answer with each choice in the current language."""
    if answer.dtype.kind != "U":
        return answer
    words = [choice_of(question, word) for word in answer.ravel().tolist()]
    return np.reshape(words, answer.shape)


def comments_in(source: str) -> Iterator[tuple[int, int, str]]:
    """Yield the first line (from 0), the column and the text of each comment that has a word.

    Comments that fill neighbouring lines are one text.
    """
    found: list[tuple[int, int, list[str]]] = []
    goes_on = None
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            (line, column), is_alone = token.start, token.line.lstrip().startswith("#")
            if not (is_alone and token.start == goes_on):
                found.append((line - 1, column, []))
            found[-1][2].append(token.string.removeprefix("# "))
            goes_on = (line + 1, column) if is_alone else None
    texts = ((line, column, "\n".join(parts)) for line, column, parts in found)
    return (comment for comment in texts if re.search("[a-z]{2}", comment[2]))


def with_translated_comments(source: str) -> str:
    lines = source.split("\n")
    for first, column, text in reversed(list(comments_in(source))):
        if (translation := _(text)) != text:
            comment = translation.replace("\n", f"\n{' ' * column}# ")
            lines[first : first + 1 + text.count("\n")] = [f"{lines[first][:column]}# {comment}"]
    return "\n".join(lines)
