"""Grade a class's submissions, several at a time, saving each as it finishes."""

import asyncio
import re
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import course_lib
from course_lib._files import locked, sha256
from course_lib._language import N_, speaking
from course_lib._resources import LOCALE
from course_lib.classroom.class_file import ClassFile
from course_lib.classroom.grading.changes import apply_changes, note_outdated_changes
from course_lib.classroom.grading.entries import Entry, entries_for
from course_lib.classroom.grading.giving_back import give_back
from course_lib.classroom.grading.gradebook import (
    RECORD,
    Gradebook,
    Result,
    feedback_folder,
)
from course_lib.classroom.grading.identity import check_ids
from course_lib.classroom.grading.kernel import Kernel, Limits
from course_lib.classroom.grading.marking import Mark, mark
from course_lib.classroom.grading.students import students_in
from course_lib.classroom.grading.submissions import Download, find_submissions
from course_lib.classroom.grading.summary import closing_lines, score_line, time_left
from course_lib.classroom.grading.totals import class_notes, is_late, totals_of
from course_lib.classroom.grading.wording import bilingual
from course_lib.classroom.platforms.base import Roster
from course_lib.classroom.roster import roster_in
from course_lib.classroom.sheets import read_sheet


def grade_class(
    source: Path,
    out: Path,
    *,
    course: ClassFile,
    roster_file: Path | None,
    assignment: str | None,
    limits: Limits,
    jobs: int,
    say: Callable[[str], None],
) -> None:
    """Grade a folder or a zip file, and write `out` and the files beside it. `say` hears all."""
    download, roster = _read(source, out, roster_file, assignment or course.title)
    if assignment and roster and not roster.is_for(assignment):
        raise ValueError(f'{roster.sheet.name} has no column for "{assignment}". Check the title.')
    students = students_in(download, roster)
    entries = entries_for(students, course)
    if not entries:
        raise ValueError("the class file grades no exercise of these lessons. Name other lessons.")
    check_ids(entries, roster, course.personal)
    notes = list(class_notes(download, roster, entries, course))
    for entry in (entry for entry in entries if is_late(entry, course.deadline)):
        entry.remarks.append(bilingual(N_("It was submitted late.")))

    with locked(feedback_folder(out), f"another run is writing {out}"):
        book = Gradebook(out, scope=str(source.resolve()))
        book.read_changes()
        notes += apply_changes(book.changes, students, entries)
        book.expect({(e.student.name, e.lesson.number if e.lesson else "") for e in entries})
        for entry in entries:
            entry.marks = entry.marks or book.recall(_key(entry, limits, course))
        waiting = [entry for entry in entries if entry.marks is None]
        if reused := sum(e.submission is not None and e.marks is not None for e in entries):
            say(f"Unchanged since they were last graded: {reused}.")

        def save() -> dict[str, bytes]:
            results: dict[str, list[Result]] = {student.name: [] for student in students}
            for entry in (entry for entry in entries if entry.marks):
                result = Result(entry.final_marks, entry.remarks, entry.language)
                results[entry.student.name].append(result)
            return book.write(results)

        def finish(entry: Entry, marks: list[Mark]) -> None:
            entry.marks = marks
            book.remember(_key(entry, limits, course), marks)
            save()
            done = sum(entry.marks is not None for entry in waiting)
            left = time_left(done, len(waiting), time.monotonic() - began)
            say(f"[{done}/{len(waiting)}] {score_line(entry)}{left}")

        began = time.monotonic()
        try:
            save()
            asyncio.run(_grade_all(waiting, limits, jobs, course, finish))
            note_outdated_changes(book.changes, entries)
            totals = totals_of(entries, course.deadline)
            saved = list(give_back(book, totals, save(), roster, course.title, notes))
        finally:
            for path in book.kept:
                say(f"A copy of the file as it was before this run is kept as {path}")
    for line in closing_lines(totals, notes):
        say(line)
    if changed := sum(len(entry.changed) for entry in entries):
        say(f"Scores that you changed, and that were kept: {changed}.")
    say("\n  ".join([f"Saved {out}, each student's feedback in {book.folder}, and:", *saved]))


def _read(
    source: Path, out: Path, roster_file: Path | None, assignment: str
) -> tuple[Download, Roster | None]:
    if roster_file and _is_output(roster_file, out):
        raise ValueError(f"this would overwrite {roster_file}. Rename it, or change --out.")
    roster = roster_in(read_sheet(roster_file), assignment) if roster_file else None

    def is_ours(path: Path) -> bool:
        return _is_output(path, out) or bool(
            roster_file and path.resolve() == roster_file.resolve()
        )

    if source.is_file() and _is_output(source, out):
        raise ValueError(f"this would overwrite {source}. Rename it, or change --out.")
    download = find_submissions(source, is_ours)
    if not any(parcel.submissions for parcel in download.parcels):
        raise ValueError(f"there are no notebooks in {source}. Name the class's submissions.")
    return download, roster or (roster_in(download.sheet) if download.sheet else None)


async def _grade_all(
    entries: list[Entry],
    limits: Limits,
    jobs: int,
    course: ClassFile,
    finish: Callable[[Entry, list[Mark]], None],
) -> None:
    queue = iter(entries)

    async def work() -> None:
        for entry in queue:
            assert entry.lesson is not None and entry.submission is not None  # noqa: PT018
            kernel = Kernel(entry.lesson, entry.submission.modules, limits, course.own.values())
            try:
                pairs = zip(entry.lesson.stubs, entry.plans, strict=True)
                with speaking(entry.language):  # in this task alone
                    marks = [await mark(*pair, kernel, entry.given_id) for pair in pairs]
                finish(entry, marks)
            finally:
                await kernel.close()

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(min(jobs, len(entries))):
                group.create_task(work())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


def _is_output(path: Path, out: Path) -> bool:
    if path.is_dir():
        return (path / RECORD).exists() or path.resolve() == feedback_folder(out).resolve()
    ending = r"(-(upload|feedback|totals|class))?(\.kept-\d+)?\.(csv|xlsx|zip|html)"
    is_beside = re.fullmatch(re.escape(out.stem) + ending, path.name)
    is_own_kind = is_beside and (is_beside[1] or path.suffix == out.suffix)
    return bool(is_own_kind) and path.resolve().parent == out.resolve().parent


def _key(entry: Entry, limits: Limits, course: ClassFile) -> str:
    """Return a hash of all that the entry's marks depend on."""
    assert entry.lesson is not None and entry.submission is not None  # noqa: PT018
    who = entry.student.origin.number if entry.student.origin else entry.student.source
    work = (who, entry.plans, entry.submission.modules, entry.given_id, entry.language)
    own = [path.read_bytes() for path in course.own.values()]
    setting = (entry.lesson.stubs, entry.lesson.set_up, own, limits, _course_hash())
    return sha256(ascii((work, setting)).encode())


@cache
def _course_hash() -> str:
    package = Path(course_lib.__file__).parent
    files = sorted(
        file for part in ("classroom", "exercises") for file in (package / part).rglob("*.py")
    )
    files += sorted(LOCALE.glob("*/messages/*.po"))
    return sha256(b"".join(file.read_bytes() for file in files))
