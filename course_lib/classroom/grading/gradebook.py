"""Write the CSV file and the feedback, and remember finished marks for the next run."""

import itertools
import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from course_lib._files import sha256, write_atomically
from course_lib._language import ENGLISH, N_, _, speaking
from course_lib.classroom.grading.changes import Change, changes_in
from course_lib.classroom.grading.marking import FLAGGED, Mark
from course_lib.classroom.grading.wording import shown
from course_lib.classroom.sheets import as_cell, as_table, parse_sheet, printable
from course_lib.exercises.columns import width

COLUMNS = ("student", "lesson", "exercise", "score", "status", "message")
RECORD = ".course-lib-grades.json"

_BY_STATUS = {
    "correct": N_("{exercise}: correct"),
    "wrong": N_("{exercise}: wrong"),
    "wrong shape": N_("{exercise}: wrong shape"),
    "not attempted": N_("{exercise}: not attempted"),
    "crashed": N_("{exercise}: crashed"),
    "timed out": N_("{exercise}: timed out"),
    "out of memory": N_("{exercise}: out of memory"),
    "flagged": N_("{exercise}: flagged"),
    "unreadable": N_("{exercise}: unreadable"),
    "missing": N_("{exercise}: missing"),
}


@dataclass(frozen=True)
class Result:
    """A student's marks for one lesson, and remarks on the file that they are for."""

    marks: Sequence[Mark]
    remarks: Sequence[str] = ()
    language: str = ENGLISH


class Gradebook:
    """The files of one `--out`. A file that holds anything we cannot write again is first kept."""

    def __init__(self, out: Path, scope: str) -> None:
        """`scope` names what is being graded. The files of another scope are kept too."""
        self.out, self.folder = out, feedback_folder(out)
        self.kept: list[Path] = []
        self._scope = scope
        try:
            record = json.loads((self.folder / RECORD).read_bytes())
            self._marks = {key: [Mark(*m) for m in marks] for key, marks in record["marks"].items()}
            self._written = dict(record["written"]) if record["scope"] == scope else {}
            self._graded = {tuple(pair) for pair in record["graded"]}
            self._unearned = {tuple(pair) for pair in record.get("unearned", [])}
            self.changes = [Change(*change) for change in record.get("changes", [])]
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            self._marks, self._written, self._graded = {}, {}, set()
            self._unearned, self.changes = set(), []

    def recall(self, key: str) -> list[Mark] | None:
        return self._marks.get(key)

    def remember(self, key: str, marks: list[Mark]) -> None:
        self._marks[key] = marks
        self._save_record()

    def expect(self, pairs: set[tuple[str, str]]) -> None:
        """Say which students and lessons will be written. The last run's others are then kept."""
        if lost := self._graded - pairs:
            names = _file_names(sorted({student for student, _ in self._graded}))
            beside = [name for name in self._written if name.startswith("../")]
            for name in ["", *beside, *(names[student] for student, _lesson in lost)]:
                self._written.pop(name, None)
        self._graded = set(pairs)

    def read_changes(self) -> None:
        """Take in the scores that the instructor has changed, before the table is written again."""
        content = self.out.read_bytes() if self.out.is_file() else b""
        if content and sha256(content) != self._written.get(""):
            table = parse_sheet(str(self.out), content)
            self.changes = changes_in(table, self.changes, self._unearned)

    def write(self, results: Mapping[str, Sequence[Result]]) -> dict[str, bytes]:
        """Bring the table and the feedback up to date. Return the feedback. Both are by student."""
        self._save_record()  # the table may now lose the row of a change, until it is graded again
        marks = [(who, m) for who, theirs in results.items() for r in theirs for m in r.marks]
        rows = [
            (who, m.lesson, m.exercise, f"{m.score:g}", m.status, m.message) for who, m in marks
        ]
        self._put("", self.out, as_table([COLUMNS, *rows]))
        self._unearned = {(as_cell(who), m.exercise) for who, m in marks if m.status != "correct"}
        feedback = {}
        for student, name in _file_names(list(results)).items():
            if results[student]:
                text = _feedback(student, results[student])
                feedback[student] = text.encode("utf-8-sig")
                self._put(name, self.folder / name, feedback[student])
        self._save_record()
        return feedback

    def write_beside(self, ending: str, content: bytes) -> Path:
        """Write a file that is named after the table, such as grades-totals.csv."""
        path = self.out.with_name(f"{self.out.stem}-{ending}")
        self._put(f"../{ending}", path, content)
        self._save_record()
        return path

    def _put(self, name: str, path: Path, content: bytes) -> None:
        """`name` is the file's key in the record."""
        try:
            present = path.read_bytes() if path.exists() else None
            if present != content:
                if present and sha256(present) != self._written.get(name):
                    self._keep(path, present)
                write_atomically(path, content)
        except OSError as error:
            raise ValueError(
                f"cannot write {path}: {error.strerror}. If it is open in another program, close "
                "it. Finished marks are saved, and the same command resumes."
            ) from error
        self._written[name] = sha256(content)

    def _keep(self, path: Path, content: bytes) -> None:
        copies = (path.with_name(f"{path.stem}.kept-{n}{path.suffix}") for n in itertools.count(1))
        copy = next(copy for copy in copies if not copy.exists())
        write_atomically(copy, content)
        self.kept.append(copy)

    def _save_record(self) -> None:
        record = {
            "scope": self._scope,
            "graded": sorted(self._graded),
            "written": self._written,
            "unearned": sorted(self._unearned),
            "changes": list(map(astuple, self.changes)),
            "marks": {key: list(map(astuple, marks)) for key, marks in self._marks.items()},
        }
        write_atomically(self.folder / RECORD, json.dumps(record).encode())


def feedback_folder(out: Path) -> Path:
    return out.with_name(f"{out.stem}-feedback")


def _file_names(students: Sequence[str]) -> dict[str, str]:
    """Return names that every file system accepts, and keeps apart even if it ignores case."""
    stems = {s: re.sub(r'[<>:"/\\|?*]', "_", s)[:60].strip(" .") or "_" for s in students}
    folded = [stem.casefold() for stem in stems.values()]
    reserved = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.I)
    return {
        student: f"{stem}.txt"
        if folded.count(stem.casefold()) == 1 and not reserved.match(stem)
        else f"{sha256(student.encode())[:6]}-{stem}.txt"
        for student, stem in stems.items()
    }


def _feedback(student: str, results: Sequence[Result]) -> str:
    """Each lesson's part is in that notebook's language, and the opening is in the first one's."""
    with speaking(results[0].language):
        parts = [_("Feedback for {student}").format(student=student), ""]
        if len(results) > 1:
            points = _points([mark for result in results for mark in result.marks])
            parts += [_("Total: {points}").format(points=points), ""]
    for result in results:
        with speaking(result.language):
            parts += _on_lesson(result)
    return "\n".join(parts)


def _on_lesson(result: Result) -> Iterator[str]:
    if marks := [mark for mark in result.marks if mark.exercise]:
        heading = _("Lesson {number}: {points}")
        heading = heading.format(number=marks[0].lesson, points=_points(marks))
        yield f"{heading}\n{'=' * width(heading)}"
    yield from map(shown, result.remarks)
    yield ""
    for mark in result.marks:
        sign = "✓" if mark.score == 1 else "?" if mark.status == FLAGGED else "✗"
        status = "correct" if mark.status == FLAGGED and mark.score == 1 else mark.status
        line = _(_BY_STATUS[status]).format(exercise=mark.exercise or _("No lesson"))
        if mark.points != 1 or 0 < mark.score < 1:
            line = _("{status} ({points})").format(status=line, points=_points([mark]))
        yield f"{sign} {line}"
        yield textwrap.indent(printable(mark.message), "    ") + "\n"
    if unsolved := [m.exercise for m in marks if m.score < 1 and m.status != FLAGGED]:
        advice = _('For help with an exercise, run hint("{id}") in the lesson.')
        yield advice.format(id=unsolved[0]) + "\n"


def _points(marks: Sequence[Mark]) -> str:
    possible = sum(mark.points for mark in marks if mark.exercise)
    earned = sum(mark.earned for mark in marks)
    # Translators: points
    return _("{earned:g} of {possible:g}").format(earned=earned, possible=possible)
