"""Notice an answer that only passes on what the library or the solution computed."""

import ast
import os
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from types import CodeType, FrameType
from typing import Any

import numpy as np

import course_lib
from course_lib.exercises.trials import MOST_NUMBERS
from course_lib.exercises.values import as_array

SOLUTION = "<solution>"  # no function has this name

_LIBRARY = os.path.dirname(course_lib.__file__) + os.sep
_CHECKER = tuple(_LIBRARY + name + os.sep for name in ("exercises", "classroom"))
_LOOK = re.compile(r"(print|display|[\w.]*assert\w*)\(")


class Watch:
    """Notes a call of the solution, and the numbers that the library's functions return."""

    def __init__(self, solution: CodeType) -> None:
        self.solution, self.called_solution = solution, False
        self.returned: dict[str, list[np.ndarray]] = {}
        self._depth, self._room = 0, 100 * MOST_NUMBERS
        self._excused: set[tuple[str, int]] = set()

    def excuse_comparisons(self, file: str, code: str) -> None:
        """Overlook calls from the lines of this code that only assert or print something."""
        for statement in _comparisons(ast.parse(code)):
            lines = range(statement.lineno, (statement.end_lineno or 0) + 1)
            self._excused.update((file, line) for line in lines)

    def _is_excused(self, frame: FrameType) -> bool:
        callers = traceback.walk_stack(frame)
        return any((f.f_code.co_filename, line) in self._excused for f, line in callers)

    @contextmanager
    def watching(self) -> Iterator[None]:
        sys.setprofile(self._note)
        try:
            yield
        finally:
            sys.setprofile(None)

    def _note(self, frame: FrameType, event: str, value: Any) -> None:
        file = frame.f_code.co_filename
        if event not in ("call", "return"):
            return
        if not file.startswith(_LIBRARY):  # an instructor's file may have been submitted too
            self.called_solution |= (
                frame.f_code == self.solution and file[:1] != "<" and not self._is_excused(frame)
            )
            return
        self.called_solution |= frame.f_code is self.solution and not self._is_excused(frame)
        if file.startswith(_CHECKER):
            return
        self._depth += 1 if event == "call" else -1
        if (
            event == "return"
            and self._depth == 0
            and self._room > 0
            and not self._is_excused(frame)
        ):
            for part in value if isinstance(value, tuple) else [value]:
                with suppress(ValueError, TypeError, RuntimeError):  # it is not numbers
                    numbers = np.abs(as_array(part)).ravel()
                    self.returned.setdefault(frame.f_code.co_qualname, []).append(numbers)
                    self._room -= numbers.size

    def source_of(self, results: Sequence[np.ndarray]) -> str:
        """Name the function that supplied every number in the results, sign aside, if one did.

        So slicing or reshaping the library's result is noticed, and computing with it is not.
        """
        if self.called_solution:
            return SOLUTION
        wanted = np.concatenate([[], *(x.ravel() for x in results if x.dtype.kind == "f")])
        wanted = np.abs(wanted[wanted != 0])
        for name, returned in self.returned.items() if wanted.size else ():
            known = np.unique(np.concatenate([[np.inf], *returned]))
            nearest = known[np.searchsorted(known, wanted * (1 - 1e-6)).clip(max=len(known) - 1)]
            if np.allclose(nearest, wanted, rtol=1e-6, atol=0):
                return name
        return ""


def _comparisons(tree: ast.Module) -> list[ast.stmt]:
    """Return the statements in functions that assert or print, or assign a name only for that."""
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    inside = {node for function in functions for node in ast.walk(function)}
    looks: list[ast.stmt] = [
        node
        for node in inside
        if isinstance(node, ast.Assert)
        or (isinstance(node, ast.Expr) and _LOOK.match(ast.unparse(node)))
    ]
    used = {
        node.id
        for node in inside - {part for look in looks for part in ast.walk(look)}
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }
    looks += [
        node
        for node in inside
        if isinstance(node, ast.Assign)
        and all(isinstance(name, ast.Name) and name.id not in used for name in node.targets)
    ]
    returns = {node.lineno for node in inside if isinstance(node, ast.Return)}
    return [look for look in looks if not returns & {look.lineno, look.end_lineno}]
