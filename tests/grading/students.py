"""Make submissions as students do, and read what the grader wrote."""

import csv
import json
import textwrap
import zipfile
from pathlib import Path

from course_lib.classroom.class_file import ClassFile
from course_lib.classroom.grading.entries import entries_for
from course_lib.classroom.grading.identity import check_ids
from course_lib.classroom.grading.students import students_in
from course_lib.classroom.grading.submissions import find_submissions
from course_lib.classroom.lessons import all_lessons
from course_lib.classroom.roster import roster_in
from course_lib.classroom.sheets import read_sheet

TABLE = """
def my_table(length, d_model, base):
    angles = torch.arange(length)[:, None] / base ** (torch.arange(0, d_model, 2) / d_model)
    return torch.stack([angles.sin(), angles.cos()], dim=2).reshape(length, d_model)
"""
MOVE = """
def my_move(p, m, base):
    angles = torch.atan2(p[0::2], p[1::2]) + m / base ** (torch.arange(0, len(p), 2) / len(p))
    return torch.stack([angles.sin(), angles.cos()], dim=1).flatten()
"""
RIGHT = {
    "table": TABLE,
    "wavelength": "wavelength = 2 * math.pi * 10",
    "mystery": "mystery_position = 237",
    "move": MOVE,
}


def code(source, **fields):
    return {"cell_type": "code", "source": textwrap.dedent(source).strip("\n"), **fields}


class Notebook:
    """A lesson, with the cells of some exercises replaced."""

    def __init__(self, lesson="03", *, language="en", **answers):
        self.lesson = lesson
        self.content = json.loads(all_lessons()[lesson].in_language(language).path.read_bytes())
        self.cells = self.content["cells"]
        for slug, source in answers.items():
            self[f"exercise-{slug}"].update(code(source))

    def index(self, name):
        kind, _, slug = name.partition("-")
        return [cell.get("id") for cell in self.cells].index(f"{kind}-{self.lesson}-{slug}")

    def __getitem__(self, name):
        return self.cells[self.index(name)]

    def add(self, source, before=None):
        self.cells.insert(self.index(before) if before else len(self.cells), code(source))
        return self

    def with_id(self, student):
        for cell in self.cells:
            cell["source"] = "".join(cell["source"]).replace(
                "= begin()", f"= begin(student={student!r})"
            )
        return self

    def showing(self, student):
        """Save the output that a class's first cell gives."""
        cell = next(cell for cell in self.cells if "= begin(" in "".join(cell["source"]))
        cell["outputs"] = [{"output_type": "stream", "text": ["Type: x\n", f"ID: {student}\n"]}]
        return self

    def text(self):
        return json.dumps(self.content, ensure_ascii=False)

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.text(), "utf-8")
        return path


def solved(**changes):
    return Notebook(**RIGHT | changes)


def zipped(path, files):
    """Write a zip file of notebooks, texts and bytes."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content.text() if isinstance(content, Notebook) else content)
    return Path(path)


def entries(source, roster=None, personal=False):
    """Do all that grading does before it runs any code."""
    roster = roster and roster_in(read_sheet(Path(roster)))
    download = find_submissions(Path(source), lambda path: False)
    found = entries_for(students_in(download, roster), ClassFile())
    check_ids(found, roster, personal)
    return found


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}
