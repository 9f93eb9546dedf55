"""Compare the ID in each notebook with who submitted it."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from course_lib._language import N_
from course_lib.classroom.grading.entries import Entry
from course_lib.classroom.grading.students import Student, people_by_key, runs_of_words
from course_lib.classroom.grading.wording import bilingual
from course_lib.classroom.platforms.base import Roster
from course_lib.exercises.personal import id_key, student_id

# How strongly an ID is tied to a student. Students name their own files, so that counts least.
_NOT_AT_ALL, _BY_FILE, _BY_NAME, _BY_ROSTER = range(4)


def id_column(entries: Sequence[Entry]) -> int | None:
    """Return which of the roster's `ids` the class gave as IDs, if half or more gave the same."""
    given = {(e.student, id_key(e.given_id)) for e in entries if e.given_id and e.student.person}
    counts = Counter(
        column
        for student, key in given
        for column, text in enumerate(student.person.ids if student.person else ())
        if id_key(text) == key
    )
    best = max(sorted(counts), key=counts.__getitem__, default=None)
    return best if best is not None and 2 * counts[best] >= len(given) else None


def check_ids(entries: Sequence[Entry], roster: Roster | None, personal: bool) -> None:
    """Note each ID that is shared or someone else's. If `personal`, also flag its right answers."""
    owners = people_by_key(roster) if roster else {}
    column = id_column(entries)
    users: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.given_id:
            users[id_key(entry.given_id)].append(entry)

    def tie(entry: Entry, key: str) -> int:
        student = entry.student
        if student.person and owners.get(key) is student.person:
            return _BY_ROSTER
        if key in runs_of_words(student.source):
            return _BY_NAME
        file = entry.submission.file if entry.submission and not student.origin else ""
        return _BY_FILE if key in runs_of_words(file) else _NOT_AT_ALL

    def doubt(entry: Entry, reason: str, is_of_code: bool = False) -> None:
        if personal:
            entry.doubt, entry.doubts_code = bilingual(reason, id=entry.given_id), is_of_code

    for key, theirs in users.items():
        for entry in theirs:
            student, own, given = entry.student, tie(entry, key), entry.given_id
            others = [other for other in theirs if other.student is not student]
            if others:
                names = ", ".join(sorted({other.student.name for other in others}))
                student.notes.append(f"The ID {given} is also used by: {names}.")
            if key in owners and own < _BY_ROSTER and (student.person or student.origin):
                student.notes.append(f"The roster gives the ID {given} to {owners[key].label}.")
            # Two loose files of different lessons may well be one person's.
            rivals = [o for o in others if _is_known(student) or _same_lesson(o, entry)]
            best = max((tie(rival, key) for rival in rivals), default=-1)
            best = _BY_ROSTER if key in owners and own < _BY_ROSTER and student.person else best
            if best > own:
                doubt(entry, N_("The notebook's ID, {id}, belongs to another student."), True)
            elif best == own:
                doubt(entry, N_("Another submission has the ID {id} too."))
            elif own == _NOT_AT_ALL and student.person and column is not None:
                doubt(entry, N_("The notebook's ID, {id}, is not the one on the class list."))
            elif own == _NOT_AT_ALL and not _is_known(student):
                doubt(entry, N_("The notebook's ID, {id}, is not in the folder's or file's name."))

    for entry in (e for e in entries if personal and e.submission and e.given_id is None):
        person = entry.student.person
        if person and column is not None and any(map(str.isalnum, person.ids[column])):
            entry.given_id = student_id(person.ids[column])
            remark = N_(
                "The notebook shows no ID, so it was marked for the ID {id}, from the class list."
            )
            entry.remarks.append(bilingual(remark, id=entry.given_id))
        else:
            doubt(entry, N_("The notebook shows no student ID, so its question is the public one."))


def _is_known(student: Student) -> bool:
    return bool(student.origin or student.person)


def _same_lesson(one: Entry, other: Entry) -> bool:
    return bool(one.lesson and other.lesson and one.lesson.number == other.lesson.number)
