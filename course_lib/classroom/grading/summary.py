"""What the instructor reads in the terminal: a line per submission, and those worth a look."""

from collections import Counter
from collections.abc import Iterator, Sequence

from course_lib.classroom.grading.entries import Entry
from course_lib.classroom.grading.totals import ORDINARY, Total
from course_lib.classroom.sheets import printable


def score_line(entry: Entry) -> str:
    assert entry.lesson is not None
    marks = entry.final_marks
    unusual = Counter(one.status for one in marks if one.status not in ORDINARY)
    notes = "".join(f", {count} {status}" for status, count in unusual.items())
    score = f"{sum(one.earned for one in marks):g} of {sum(one.points for one in marks):g}"
    return f"{entry.student.name}, lesson {entry.lesson.number}: {score}{notes}"


def closing_lines(totals: Sequence[Total], notes: Sequence[str]) -> Iterator[str]:
    if notes or any(total.notes for total in totals):
        yield "Worth a look:"
    yield from (printable(f"  {note}") for note in notes)
    for total in (total for total in totals if total.notes):
        yield f"  {total.student.name}"
        yield from (printable(f"    {' '.join(note.split())}") for note in total.notes)
    if late := [total.student.name for total in totals if total.is_late]:
        yield f"Late, with no points taken off: {'; '.join(late)}"
    if any(total.flags for total in totals):
        yield (
            "A flagged answer scores 0. To give the mark, set its score to 1 in the table, and run "
            "this command again."
        )


def time_left(done: int, total: int, seconds: float) -> str:
    """Return an estimate for the end of every tenth line of progress.

    >>> time_left(10, 130, 40.0), time_left(11, 130, 44.0), time_left(120, 125, 480.0)
    (' (about 8 min left)', '', '')
    """
    minutes = round(seconds / done * (total - done) / 60)
    return f" (about {minutes} min left)" if minutes and done % 10 == 0 else ""
