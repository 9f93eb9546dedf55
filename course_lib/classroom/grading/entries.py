"""Decide, before any code runs, which notebook counts for each student and lesson."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from course_lib._language import ENGLISH, N_, speaking
from course_lib.classroom.class_file import ClassFile
from course_lib.classroom.grading.marking import FLAGGED, Mark
from course_lib.classroom.grading.notebook import language_of
from course_lib.classroom.grading.pasting import is_pasted
from course_lib.classroom.grading.plan import Plan, Program, given_id
from course_lib.classroom.grading.students import Student
from course_lib.classroom.grading.submissions import Submission
from course_lib.classroom.grading.wording import bilingual, lines, sentences, shown
from course_lib.classroom.lessons import Lesson, all_lessons, edition_of
from course_lib.exercises.model import Question, Status
from course_lib.exercises.registry import find

_RIGHT = bilingual(N_("The answer is right."))
_PASTED = bilingual(N_("It has the text of the worked solution."))
_CHANGED = bilingual(N_("Your instructor set this mark."))
_REVIEW = bilingual(
    N_("Your instructor is asked to look at it, and decides whether it earns its points.")
)
_OTHER_COPY = bilingual(N_("the graded copy has more answers, or is a later one."))


@dataclass
class Entry:
    """One student's work on one lesson. It has `plans` to run, or its `marks` already.

    Attributes:
        given_id: the ID that chose the notebook's questions.
        doubt: why the answers to those questions may be someone else's.
        doubts_code: whether that holds for the functions too.
        pasted: the exercises whose answers have the text of the solution.
        points: by exercise, if not 1.
        changed: by exercise, the scores that the instructor gave.
        language: of the student's feedback.
    """

    student: Student
    lesson: Lesson | None
    submission: Submission | None = None
    plans: list[Plan] = field(default_factory=list)
    marks: list[Mark] | None = None
    remarks: list[str] = field(default_factory=list)
    given_id: str | None = None
    doubt: str = ""
    doubts_code: bool = False
    rivals: int = 0
    pasted: set[str] = field(default_factory=set)
    points: Mapping[str, float] = field(default_factory=dict)
    changed: dict[str, float] = field(default_factory=dict)
    language: str = ENGLISH

    @property
    def hand_in(self) -> Submission | None:
        """The name that `submission` had in version 1."""
        return self.submission

    @property
    def final_marks(self) -> list[Mark]:
        """The marks with their points, the flags on right answers, and the instructor's changes."""
        return [self._final(mark) for mark in self.marks or [] if mark.exercise] or self.marks or []

    def _final(self, mark: Mark) -> Mark:
        name, message = mark.exercise, mark.message
        reasons = [_PASTED] if name in self.pasted else []
        if self.doubt and (self.doubts_code or isinstance(find(name), Question)):
            reasons.append(self.doubt)
        if mark.status == Status.CORRECT and reasons:
            message = sentences(_RIGHT, *reasons)
            mark = replace(mark, status=FLAGGED, reason=str(message))
        if mark.status == FLAGGED and self.changed.get(name) == 1:
            message = _RIGHT  # the instructor has lifted the flag
        if name in self.changed or mark.status == FLAGGED:
            message = lines(_CHANGED, message) if name in self.changed else lines(message, _REVIEW)
            with speaking(self.language):
                mark = replace(mark, message=shown(message))
        return replace(mark, points=self.points.get(name, 1), changed=self.changed.get(name))


def entries_for(students: Sequence[Student], course: ClassFile) -> list[Entry]:
    """Return the entries for the class's lessons or, if it names none, for those submitted."""
    seen = {lesson.number for student in students for lesson in student.lessons if lesson}
    is_common = len(seen) == 1 or any(student.person for student in students)
    assigned = list(course.lessons) or [all_lessons()[n] for n in sorted(seen) if is_common]
    entries = []
    for student in students:
        own = sorted(filter(None, student.lessons), key=lambda lesson: lesson.number)
        strays = [submission for submission in student.submissions if submission.lesson is None]
        for lesson in assigned or own:
            copies = [one for one in student.submissions if one.lesson is lesson]
            if course.as_set(lesson).stubs:
                entries.append(_entry(student, lesson, copies, strays, course))
        if not assigned and (not own or any(not submission.cells for submission in strays)):
            entries.append(_failure(student, None, strays, course))
    return [replace(entry, points=course.points) for entry in entries]


def _entry(
    student: Student,
    lesson: Lesson,
    copies: list[Submission],
    strays: list[Submission],
    course: ClassFile,
) -> Entry:
    readable = [_planned(student, lesson, one, course) for one in copies if not one.problem]
    if not readable:
        return _failure(student, course.as_set(lesson), copies or strays, course)

    def rank(entry: Entry) -> tuple[bool, int, int, float]:
        """A platform's later upload wins, unless it is blank."""
        assert entry.submission is not None
        answers, origin = sum(bool(plan.tries) for plan in entry.plans), entry.submission.origin
        return answers > 0, origin.upload if origin else 0, answers, entry.submission.saved

    best = max(readable, key=rank)
    best.rivals = sum(rank(entry)[0] for entry in readable if entry is not best)
    for other in (one for one in copies + strays if one is not best.submission):
        why = other.problem or _OTHER_COPY
        best.remarks.append(bilingual(N_("Not graded: {file}: {why}"), file=other.file, why=why))
    return best


def _planned(student: Student, lesson: Lesson, submission: Submission, course: ClassFile) -> Entry:
    lesson = course.as_set(edition_of(lesson, submission.cells))
    program = Program(submission.cells, lesson)
    entry = Entry(student, lesson, submission, language=language_of(submission.cells, lesson))
    entry.remarks.append(bilingual(N_("Graded: {file}"), file=submission.file))
    entry.given_id, problem = given_id(submission.cells)
    if entry.given_id:
        remark = N_("Its questions are those for the ID {id}.")
        entry.remarks.append(bilingual(remark, id=entry.given_id))
    for stub in lesson.stubs:
        plan = program.plan(stub)
        is_unclear = problem and isinstance(find(stub.exercise), Question)
        entry.plans.append(replace(plan, oddity=problem) if is_unclear else plan)
        cells = {submission.cells[n].source for one in plan.tries for n in one.cells}
        if is_pasted(cells, stub, lesson):
            entry.pasted.add(stub.exercise)
    known = {stub.exercise for one in (lesson, *all_lessons().values()) for stub in one.stubs}
    for name in [] if course.points else sorted(program.checks.keys() - known)[:3]:
        student.notes.append(
            f"The notebook checks {name[:50]}, which is no exercise of the course. To grade an "
            "exercise of your own, name its class file with --class-file."
        )
    return entry


def _failure(
    student: Student, lesson: Lesson | None, broken: list[Submission], course: ClassFile
) -> Entry:
    """Its language is that of another notebook of the student's, or else the class's."""
    others = (
        language_of(one.cells, edition_of(one.lesson, one.cells))
        for one in student.submissions
        if one.lesson and not one.problem
    )
    language = next(others, course.language)
    status = "unreadable" if broken else "missing"
    problems = (bilingual(N_("{file}: {why}"), file=s.file, why=s.problem) for s in broken[:5])
    why = lines(*problems) or bilingual(
        N_("No .ipynb file of this lesson was submitted.")
        if lesson
        else N_("No .ipynb file was submitted.")
    )
    rows = [(lesson.number, stub.exercise) for stub in lesson.stubs] if lesson else [("", "")]
    with speaking(language):
        marks = [Mark(*row, status, shown(why), reason=str(why)) for row in rows]
    return Entry(student, lesson, marks=marks, language=language)
