"""Turn what an answer did into a mark. This runs outside the student's kernel."""

from dataclasses import dataclass, replace
from typing import Any

from course_lib._language import N_, _
from course_lib.classroom.grading.borrowing import SOLUTION
from course_lib.classroom.grading.kernel import Kernel, Stopped
from course_lib.classroom.grading.plan import Plan
from course_lib.classroom.grading.wording import bilingual, lines, shown
from course_lib.classroom.lessons import Stub
from course_lib.exercises.diagnosis.clues import Clues
from course_lib.exercises.diagnosis.evidence import Evidence, gather
from course_lib.exercises.functions import judge_trials
from course_lib.exercises.model import CodeExercise, Diagnosis, Question, Status, Verdict
from course_lib.exercises.personal import for_student
from course_lib.exercises.questions import check_value
from course_lib.exercises.registry import find
from course_lib.exercises.trials import Outcome
from course_lib.exercises.values import as_array

FLAGGED = "flagged"

_OF_SOLUTION = N_("The result is right. It comes from a call of the course's solution.")
_OF_LIBRARY = N_("The result is right. It comes from a call of course_lib's {name}.")
_OF_LESSON = N_("The result is right. It comes from a call of the lesson's own `{name}`.")


@dataclass(frozen=True)
class Mark:
    """One row of the gradebook, less the student. Only the status "correct" scores.

    Attributes:
        message: in the student's language. All else is English.
        mistake: the name of the first likely mistake in the message.
        changed: the score, if the instructor gave it.
        reason: for the instructor, why the answer is flagged, missing or unreadable.
    """

    lesson: str
    exercise: str
    status: str
    message: str
    mistake: str = ""
    points: float = 1
    changed: float | None = None
    reason: str = ""

    @property
    def score(self) -> float:
        """The share of the points that it earns."""
        return int(self.status == Status.CORRECT) if self.changed is None else self.changed

    @property
    def earned(self) -> float:
        return self.score * self.points


async def mark(stub: Stub, plan: Plan, kernel: Kernel, student: str | None) -> Mark:
    """Run one answer, and mark it against the question that this student ID was asked.

    The message is in the current language.
    """
    exercise, results = for_student(find(stub.exercise), student), []
    row = stub.exercise[:2], stub.exercise
    for work in plan.tries:
        try:
            status, message, mistake = _judge(exercise, stub, await kernel.attempt(stub, work))
        except Stopped as stop:
            (status, message), mistake = stop.args, ""
        results.append((status, lines(message, work.note), mistake))
        if status == Status.CORRECT:
            return Mark(*row, str(status), shown(results[-1][1]).strip())
    blank = "" if plan.oddity else _("`{name}` is as it was handed out.").format(name=stub.name)
    status, message, mistake = results[0] if results else (Status.NOT_ATTEMPTED, blank, "")
    message = lines(message, plan.oddity)
    reason = str(message) if status == FLAGGED else ""
    return Mark(*row, str(status), shown(message).strip(), mistake, reason=reason)


def _judge(exercise: CodeExercise | Question, stub: Stub, report: Any) -> tuple[str, str, str]:
    try:
        verdict, borrowed = _verdict(exercise, report)
    except Exception:  # the report comes from a process that the student's code could alter
        return Status.CRASHED, _("It broke the code that reports on it."), ""
    if verdict.status == Status.CORRECT and borrowed:
        return FLAGGED, borrowed, ""
    if verdict.status == Status.NOT_ATTEMPTED:
        return verdict.status, _("`{name}` gives no answer yet.").format(name=stub.name), ""
    return verdict.status, verdict.message, verdict.mistake or ""


def _verdict(exercise: CodeExercise | Question, report: Any) -> tuple[Verdict, str]:
    """Return the verdict, and a sentence on what the answer merely calls, if anything."""
    if "error" in report:
        return Verdict(Status.CRASHED, str(report["error"])), ""
    if "unusable" in report:
        return Verdict(Status.WRONG_SHAPE, str(report["unusable"])), ""
    if "undefined" in report:
        return Verdict(Status.NOT_ATTEMPTED, ""), ""
    source = report.get("borrowed", "")
    called = source and bilingual(_OF_SOLUTION if source == SOLUTION else _OF_LIBRARY, name=source)
    if isinstance(exercise, Question):
        return check_value(exercise, report["value"]), called

    def evidence(tried: list[list[dict[str, Any]]]) -> Evidence:
        return gather(exercise, [list(map(_outcome, outcomes)) for outcomes in tried])

    peers = [
        bilingual(_OF_LESSON, name=name)
        for name, tried in report["peers"].items()
        if not evidence(tried).failing
    ]
    found = report["clues"].items()
    clues = Clues(**{kind: [_diagnosis(*map(str, one)) for one in some] for kind, some in found})
    verdict = judge_trials(evidence(report["trials"]), clues, edited=True)
    return verdict, called or next(iter(peers), "")


def _diagnosis(name: str, advice: str, shown_name: str, shown_advice: str) -> Diagnosis:
    return Diagnosis(name, advice, shown=(shown_name, shown_advice))


def _outcome(fields: dict[str, Any]) -> Outcome:
    value = None if fields["value"] is None else as_array(fields["value"])
    return replace(Outcome(**fields), value=value)
