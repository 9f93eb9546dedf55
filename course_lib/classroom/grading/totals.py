"""Add up each student's points, and gather what the instructor should look at."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from course_lib.classroom.class_file import ClassFile
from course_lib.classroom.grading.entries import Entry
from course_lib.classroom.grading.identity import id_column
from course_lib.classroom.grading.marking import FLAGGED, Mark
from course_lib.classroom.grading.students import Student
from course_lib.classroom.grading.submissions import Download
from course_lib.classroom.lessons import Cell
from course_lib.classroom.platforms import manaba
from course_lib.classroom.platforms.base import Roster
from course_lib.exercises.model import Status
from course_lib.exercises.personal import PUBLIC_ANSWER

ORDINARY = {Status.CORRECT, Status.WRONG, Status.WRONG_SHAPE, Status.NOT_ATTEMPTED}


@dataclass
class Total:
    """All of one student's results. `notes` are for the instructor alone."""

    student: Student
    student_id: str
    marks: list[Mark]
    is_late: bool
    notes: list[str]

    @property
    def points(self) -> float:
        return round(sum(mark.earned for mark in self.marks), 4)

    @property
    def possible(self) -> float:
        return round(sum(mark.points for mark in self.marks if mark.exercise), 4)

    @property
    def flags(self) -> int:
        """How many flagged answers the instructor has given no score."""
        return sum(mark.status == FLAGGED and mark.changed is None for mark in self.marks)

    @property
    def has_submitted(self) -> bool:
        return bool(self.student.submissions)


def is_late(entry: Entry, deadline: datetime | None) -> bool:
    """Say whether the platform calls the work late, or gives a time after the deadline."""
    if entry.submission is None:
        return False
    origin, person = entry.submission.origin, entry.student.person
    if person and person.submitted and deadline:
        return person.submitted > deadline.replace(tzinfo=None)
    return bool((origin and origin.is_late) or (person and person.is_late))


def totals_of(entries: Sequence[Entry], deadline: datetime | None) -> list[Total]:
    by_student: dict[Student, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_student[entry.student].append(entry)
    column, totals = id_column(entries), []
    for student, theirs in by_student.items():
        given = ", ".join(sorted({entry.given_id for entry in theirs if entry.given_id}))
        listed = student.person.ids[column] if student.person and column is not None else ""
        marks = [mark for entry in theirs for mark in entry.final_marks]
        notes = [*student.notes, *_flags(marks), *(n for entry in theirs for n in _notes(entry))]
        if not student.submissions:
            notes = [*student.notes, "No notebook was submitted."]
        late = any(is_late(entry, deadline) for entry in theirs)
        totals.append(Total(student, listed or given, marks, late, list(dict.fromkeys(notes))))
    return totals


def _flags(marks: Sequence[Mark]) -> Iterator[str]:
    flagged = defaultdict(list)
    for mark in marks:
        if mark.status == FLAGGED and mark.changed is None:
            flagged[mark.reason].append(mark.exercise)
    yield from (f"Flagged: {', '.join(names)}. {why}" for why, names in flagged.items())


def _notes(entry: Entry) -> Iterator[str]:
    marks = entry.final_marks
    unusual = Counter(one.status for one in marks if one.status not in {*ORDINARY, FLAGGED})
    lesson = f"Lesson {entry.lesson.number}" if entry.lesson else "No lesson"
    if entry.submission is None:
        yield f"{lesson}: {marks[0].status}. {marks[0].reason}"
    elif unusual:
        yield f"{lesson}: {', '.join(f'{count} {status}' for status, count in unusual.items())}."
    yield from (
        p.oddity for p, m in zip(entry.plans, marks, strict=False) if p.oddity and not m.score
    )
    if entry.rivals and entry.submission:
        yield f"Of {entry.rivals + 1} answered copies, this was graded: {entry.submission.file}"
    if public := [mark.exercise for mark in marks if mark.mistake == PUBLIC_ANSWER]:
        yield f"{', '.join(public)}: the answer fits the public question, not the student's own."


def class_notes(
    download: Download, roster: Roster | None, entries: Sequence[Entry], course: ClassFile
) -> Iterator[str]:
    """Yield what the instructor should know about the class as a whole."""
    yield from (f"{name}: not graded, as it is no notebook." for name in download.others)
    if len(download.parcels) == 1 and any(entry.rivals for entry in entries):
        yield f"If {download.parcels[0].name} holds the whole class, grade that in its place."
    if roster and download.platform and roster.platform != download.platform:
        yield (
            f"{roster.sheet.name} is not a {download.platform} sheet with a column for points, so "
            "students were matched by name, and nothing was filled in. Download the sheet again."
        )
    if course.personal and (roster or download.platform) and id_column(entries) is None:
        yield (
            "No roster lists the IDs in the notebooks, so only IDs that are shared or missing were "
            "flagged. For a full check, give --roster with a sheet that has the student IDs."
        )
    people = {
        e.student.person.label: e.student.person
        for e in entries
        if e.submission and e.student.person
    }
    if course.deadline and roster and roster.platform == manaba.NAME:
        for label in (label for label, person in people.items() if not person.submitted):
            yield f"{label}: the time of submission cannot be read, so the work may be late."
    if not course.points and any("ask_id=" in c.source for c in _cells(entries)):
        yield "These notebooks were exported for a class, but no class file was read."
    submitted = Counter(e.lesson.number for e in entries if e.lesson and e.submission)
    for number, count in sorted(submitted.items()) if roster and not course.lessons else ():
        if 2 * count < max(submitted.values()):
            yield f"Few submitted lesson {number}, but it counts for all. Use --lessons to choose."


def _cells(entries: Sequence[Entry]) -> Iterator[Cell]:
    return (cell for entry in entries if entry.submission for cell in entry.submission.cells)
