"""The part of the grader that runs in the student's kernel. It reports, and gives no mark."""

import __future__

import json
import linecache
import os
import sys
import traceback
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn
from unittest.mock import MagicMock

import numpy as np
import torch
from IPython import get_ipython

from course_lib import exercises, lesson
from course_lib._language import _, set_language, translations
from course_lib.classroom.grading.borrowing import Watch
from course_lib.classroom.grading.plan import Step
from course_lib.exercises.diagnosis.clues import examine
from course_lib.exercises.diagnosis.evidence import gather
from course_lib.exercises.model import CodeExercise, Question
from course_lib.exercises.own import use_own
from course_lib.exercises.questions import is_blank
from course_lib.exercises.reading import plain
from course_lib.exercises.registry import find
from course_lib.exercises.trials import MOST_NUMBERS, Outcome, cases_of, trials
from course_lib.exercises.values import as_array

LARGEST_FILE = 100_000_000

_set_up: dict[str, Any] = {}


def settle(own: list[str], language: str) -> None:
    """Keep the names that the lesson's set-up made, and shut what could flood the grader.

    `own` are the files of the instructor's exercises, and `language` is that of the reports.
    """
    set_language(language)
    translations(language)  # now, so that reading the catalogues is not an answer's time
    use_own(own)
    lesson.begin = _begin
    sys.modules["google.colab"] = colab = MagicMock()  # so drive.mount(...) does nothing
    if "google" not in sys.modules and not find_spec("google"):
        sys.modules["google"] = MagicMock(colab=colab)
    shell: Any = get_ipython()
    shell.display_pub.publish = shell.display_pub.clear_output = _nothing
    for name in exercises.__all__:
        setattr(exercises, name, _nothing)
    _set_up.update(shell.user_ns, begin=_begin, input=_no_keyboard, exit=sys.exit, quit=sys.exit)
    del _set_up["_"]  # the last output, which is not the student's here
    _set_up.update(dict.fromkeys(exercises.__all__, _nothing))
    if sys.platform != "win32":
        import resource

        with suppress(ValueError):  # the limit is lower already
            resource.setrlimit(resource.RLIMIT_FSIZE, (LARGEST_FILE, LARGEST_FILE))


def _nothing(*_arguments: Any, **_options: Any) -> None:
    return None


def _begin(*_arguments: Any, **_options: Any) -> int:
    return 0


def _no_keyboard(*_arguments: Any) -> NoReturn:
    raise EOFError("input() waits for a keyboard, and there is none during grading")


def attempt(order: str) -> None:
    """Run one exercise's steps in a fresh namespace, and write down what its answer does."""
    task, namespace = json.loads(order), dict(_set_up)
    exercise, report = find(task["exercise"]), Path(task["report"])
    sys.stdout = sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    torch.manual_seed(0)
    watch = Watch(exercise.solution.__code__)
    steps = [Step(**step) for step in task["steps"]]
    found: dict[str, Any] = {}
    try:
        if error := _run(steps, namespace, watch, is_value=isinstance(exercise, Question)):
            found = {"error": error}
        elif task["name"] not in namespace:
            found = {"undefined": True}
        elif isinstance(exercise, Question):
            found = _value(namespace[task["name"]], watch)
        else:
            peers = {name: namespace.get(name) for name in task["lessons_functions"]}
            found = _function(exercise, namespace[task["name"]], peers, watch)
    except BaseException as error:  # such as a KeyboardInterrupt that the answer raises
        found = {"error": _stopped_with(error)}
    report.write_text(json.dumps(found, default=np.ndarray.tolist), "utf-8")
    namespace.clear()  # its memory must not count against the next exercise


def _run(steps: list[Step], namespace: dict[str, Any], watch: Watch, is_value: bool) -> str:
    """Run the steps, and describe the error that stops them, if one does."""
    for number, step in enumerate(steps):
        file = f"<step {number}>"
        linecache.cache[file] = (len(step.code), None, step.code.splitlines(True), file)
        try:
            # An annotation may name what the lesson does not import, as the solutions' do.
            code = compile(step.code, file, "exec", __future__.annotations.compiler_flag)
            watch.excuse_comparisons(file, step.code)
            with watch.watching() if is_value and step.feeds_answer else nullcontext():
                exec(code, namespace)
        except BaseException as error:
            if step.optional:
                continue
            frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
            line = frames[-1].lineno if frames else getattr(error, "lineno", 1)
            text = linecache.getline(file, line or 1).strip()[:200]
            where = _("in line {line} of {cell}: {code}")
            where = where.format(line=line, cell=step.place, code=text)
            return f"{_stopped_with(error)}\n  {where}"
    return ""


def _stopped_with(error: BaseException) -> str:
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    name = f"{type(error).__name__}: {text[:300]}".removesuffix(": ")
    return _("It stopped with {error}").format(error=name)


def _value(answer: Any, watch: Watch) -> dict[str, Any]:
    if is_blank(answer):
        return {"value": None}
    try:
        typed = plain(answer)
    except (ValueError, TypeError, RuntimeError) as error:
        return {"unusable": _("The answer cannot be checked: {reason}.").format(reason=error)}
    if len(json.dumps(typed)) > MOST_NUMBERS:
        return {"unusable": _("The answer is far too large.")}
    values = []
    with suppress(ValueError):  # it mixes numbers and words
        values.append(as_array(typed))
    return {"value": typed, "borrowed": watch.source_of(values)}


def _function(
    exercise: CodeExercise, answer: Any, peers: dict[str, Any], watch: Watch
) -> dict[str, Any]:
    if not callable(answer):
        message = _("The answer should be a function, not a {type}.")
        return {"unusable": message.format(type=type(answer).__name__)}
    cases = cases_of(exercise)

    def results(tried: Iterable[list[Outcome]]) -> list[list[dict[str, Any]]]:
        return [list(map(asdict, outcomes)) for outcomes in tried]

    with watch.watching():
        tried = list(trials(answer, cases))
    values = [one.value for outcomes in tried for one in outcomes if one.value is not None]
    report = {
        "trials": results(tried),
        "borrowed": watch.source_of(values),
        "peers": {name: results(trials(f, cases)) for name, f in peers.items() if callable(f)},
    }
    clues = vars(examine(answer, gather(exercise, tried))).items()
    found = {kind: [(c.name, c.advice, *c.words()) for c in some] for kind, some in clues}
    return report | {"clues": found}
