"""Find an exercise's answer in a notebook, and the code that must run before it.

The rest of the notebook is never run. So no model is trained again, and a fault in a cell that an
answer does not need cannot cost that answer its mark.
"""

import ast
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from course_lib._language import N_
from course_lib.classroom.grading.names import names_in
from course_lib.classroom.grading.statements import Dependencies, Statement, as_python, split
from course_lib.classroom.grading.wording import bilingual, lines, sentences
from course_lib.classroom.lessons import Cell, Lesson, Stub
from course_lib.exercises.personal import student_id

_CALLS = {"check", "ask", "hint", "solution", "assert_correct"}
_QUOTES = str.maketrans("“”‘’「」", '""\'\'""')
_NO_STUDENT = re.compile(r'begin\((language="\w+")?\)')  # the call as it is handed out
_OTHER_NAME = N_("Only `{name}` is graded, not what the check cell is given.")
_NOT_CODE = N_("`{name}` is in a cell that is not code.")
_UNDEFINED = N_("`{name}` is defined in no cell.")
_LEFT_OUT = N_("It was run without {cell}, which is not valid Python: {fault}.")
_SEVERAL = N_("Several cells define `{name}`. This is about {cell}.")
_BROKEN_BEGIN = N_("The cell with begin(...) is not valid Python: {fault}.")
_UNCLEAR_ID = N_(
    "The ID in begin(...) cannot be read, so the questions may not be the ones that you saw. "
    'Write it out, as in begin(student="s123").'
)


@dataclass(frozen=True)
class Step:
    """Code to run. An `optional` step may fail at no cost."""

    code: str
    place: str
    feeds_answer: bool = False
    optional: bool = False


@dataclass(frozen=True)
class Try:
    """How to get one version of an answer. `cells` are those of the student that it comes from."""

    steps: tuple[Step, ...]
    lessons_functions: tuple[str, ...] = ()
    note: str = ""
    cells: tuple[int, ...] = ()


@dataclass(frozen=True)
class Plan:
    """The tries at an exercise, of which one must be right. The first is reported on otherwise.

    `oddity` tells the student why work of theirs may have been overlooked.
    """

    tries: tuple[Try, ...]
    oddity: str = ""


class Program:
    """A notebook's top-level statements, in order. Those of untouched stubs are left out."""

    def __init__(self, cells: tuple[Cell, ...], lesson: Lesson) -> None:
        self.cells = cells
        self.statements: list[Statement] = []
        self.unparsable: list[int] = []
        self.checks: dict[str, tuple[int, ast.expr]] = {}  # by exercise: the cell, and the answer
        lessons, stubs, imported = _known(lesson)
        for number, cell in enumerate(cells):
            try:
                parts = split(cell.source if cell.is_code else "")
                found = [(node, code, names, ast.dump(node)) for node, code, names in parts]
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                self.unparsable.append(number)
                continue
            for node, code, names, form in found:
                match node:
                    case ast.Expr(ast.Call(ast.Name("check"), [ast.Constant(str(name)), given])):
                        self.checks[name] = (number, given)
                if form not in stubs and not _is_skipped(node):
                    index, is_lessons = len(self.statements), form in lessons
                    self.statements.append(Statement(index, number, node, code, names, is_lessons))
        self.dependencies = Dependencies(self.statements, imported)

    def plan(self, stub: Stub) -> Plan:
        """Return how to get the answer to this exercise."""
        homes = [n for n, cell in enumerate(self.cells) if cell.id == f"exercise-{stub.exercise}"]
        check, given = self.checks.get(stub.exercise, (None, ast.Name(stub.name)))
        end = max([*homes, *([] if check is None else [check])], default=len(self.cells))
        own = [s for s in self.statements if not s.is_lessons]
        oddity = ""
        if getattr(given, "id", None) != stub.name:
            oddity = bilingual(_OTHER_NAME, name=stub.name)

        if bound := [s for s in own if stub.name in s.names.binds]:
            # Below its check, a name may hold a later try or something else. So both get a chance.
            checked = [s for s in bound if s.cell <= end][-1:]
            order = [bound[-1], *checked] if bound[-1].is_definition else [*checked, bound[-1]]
            several = len({s.cell for s in bound if stub.name in s.names.surely}) > 1
            tries = (self._try(s, stub.name, end, several) for s in dict.fromkeys(order))
            return Plan(tuple(tries), oddity)
        for cell in reversed(self.unparsable):
            if cell in homes or _defines(self.cells[cell], [stub.name]):
                step = Step(as_python(self.cells[cell].source), self._place(cell))
                return Plan((Try((step,)),), oddity)
        if others := [s for s in own if s.cell in homes]:  # no answer, but this may show why
            return Plan((self._try(others[-1], stub.name, end, several=False),), oddity)
        places = [cell for cell in self.cells if _defines(cell, [stub.name])]
        if not any(cell.is_code for cell in places):
            where = bilingual(_NOT_CODE if places else _UNDEFINED, name=stub.name)
            oddity = sentences(where, oddity)
        return Plan((), oddity)

    def _try(self, binding: Statement, name: str, end: int, several: bool) -> Try:
        later = [] if binding.is_definition else self.statements[binding.index + 1 :]
        changes = [s for s in later if s.cell <= end and not s.is_lessons and name in s.touched]
        cell = [s for s in self.statements if s.cell == binding.cell]
        before = [s for s in cell if s.index <= binding.index]
        checked_in = max(binding.cell, end) if end < len(self.cells) else binding.cell
        used_at = sum(s.cell <= checked_in for s in self.statements)
        needed = self.dependencies.needed(before + changes, name, used_at)
        feeding = self.dependencies.needed([binding, *changes], name, used_at)
        steps = []
        for s in needed:
            # In another cell, a call such as `plot(x)` is run only in case it alters x.
            optional = s.provides_unseen or not (s in before or s.names.binds)
            optional |= "/content/" in s.code and not s.names.binds  # a folder on Colab
            steps.append(Step(s.code, self._place(s.cell), s in feeding, optional))
        rest = [s for s in cell if s not in needed]
        steps += [Step(s.code, self._place(s.cell), optional=True) for s in rest]

        functions = [
            s.node.name for s in feeding if s.is_lessons and isinstance(s.node, ast.FunctionDef)
        ]
        reads = {read for s in needed for read in s.names.reads | s.names.reads_later}
        notes = [
            bilingual(_LEFT_OUT, cell=self._place(cell), fault=_fault(self.cells[cell]))
            for cell in self.unparsable
            if _defines(self.cells[cell], reads)
        ]
        if several:
            notes.append(bilingual(_SEVERAL, name=name, cell=self._place(binding.cell)))
        cells = tuple(sorted({s.cell for s in feeding if not s.is_lessons}))
        return Try(tuple(steps), tuple(functions), lines(*notes[-3:]), cells)

    def _place(self, cell: int) -> str:
        first, _, _ = self.cells[cell].source.strip().partition("\n")
        return bilingual(N_("the cell that begins `{code}`"), code=first[:50].rstrip())


def given_id(cells: tuple[Cell, ...]) -> tuple[str | None, str]:
    """Return the ID that chose a notebook's questions, and what is wrong with it, if anything.

    That is the student in the last call of `begin`, or else the ID that the call printed.
    """
    student: object = None
    constants: dict[str, object] = {}
    problem = ""
    for cell in (cell for cell in cells if cell.is_code):
        nodes = _nodes(cell.source)
        if nodes is None:
            nodes = _nodes(unicodedata.normalize("NFKC", cell.source).translate(_QUOTES))
        if nodes is None and re.search(r"^[^#\n]*\bbegin\(", cell.source, re.M):
            student = cell.shown_id or (student if _NO_STUDENT.search(cell.source) else ...)
            problem = bilingual(_BROKEN_BEGIN, fault=_fault(cell))
        for node in nodes or []:
            match node:
                case ast.Assign([ast.Name(name)], ast.Constant(value)):
                    constants[name] = value
                case ast.Assign(value=ast.Call(ast.Name("begin")) as call) | ast.Expr(
                    ast.Call(ast.Name("begin")) as call
                ):
                    student, problem = _student_in(call, constants), ""
                    if student is None or student is ...:
                        student = cell.shown_id or student
    try:
        return None if student is None else student_id(student), ""  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None, sentences(problem, bilingual(_UNCLEAR_ID))


def _student_in(call: ast.Call, constants: dict[str, object]) -> object:
    """Return the argument `student`. If it is unclear, return `...`."""
    match [*call.args[:1], *(one.value for one in call.keywords if one.arg in ("student", None))]:
        case []:
            return None
        case [ast.Constant(value)]:
            return value
        case [ast.Name(name) | ast.JoinedStr([ast.FormattedValue(ast.Name(name))])]:
            return constants.get(name, ...)
    return ...


def _nodes(source: str) -> list[ast.stmt] | None:
    try:
        return [node for node, _, _ in split(source)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _fault(cell: Cell) -> str:
    """Return what Python has against a cell. It names any character that does not belong there."""
    try:
        split(cell.source)
    except SyntaxError as error:
        return bilingual(N_("line {line}, {error}"), line=error.lineno, error=error.msg)
    except (ValueError, RecursionError, MemoryError) as error:
        return type(error).__name__
    return bilingual(N_("it is nested too deeply"))


def _defines(cell: Cell, names: Iterable[str]) -> bool:
    """Say whether the text seems to define one of the names. It need not be valid Python."""
    text = unicodedata.normalize("NFKC", cell.source)  # a Japanese keyboard types ＝ for =
    found = re.findall(r"^[ \t]*(?:def +(\w+)|(\w+) *=)", text, re.M)
    return not {function or variable for function, variable in found}.isdisjoint(names)


def _is_skipped(node: ast.stmt) -> bool:
    """Say whether this is a check, a hint, a shell command or a magic, such as `%pip install`."""
    match node:
        case ast.Expr(ast.Call(ast.Name(name))):
            return name in _CALLS
        case ast.Expr(ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython"))))):
            return True
        case ast.Raise(ast.Call(ast.Name("NotImplementedError"), [])):  # nbgrader's blank
            return True
    return False


@cache
def _known(lesson: Lesson) -> tuple[set[str], set[str], set[str]]:
    """Return the lesson's statements, its stubs' statements, and the names that it imports."""

    def forms(sources: list[str]) -> set[str]:
        return {ast.dump(node) for source in sources for node in ast.parse(source).body}

    code = [cell.source for cell in lesson.cells if cell.is_code]
    imports = [
        n for n in ast.parse(lesson.set_up).body if isinstance(n, ast.Import | ast.ImportFrom)
    ]
    imported = {name for node in imports for name in names_in(node).binds}
    return forms(code), forms([stub.source for stub in lesson.stubs]), imported
