"""Grade submitted notebooks. `batch` leads.

Who: `files` lists a download, `submissions` and `notebook` read it, `students` ties it to people,
`entries` says which notebook counts, and `identity` checks the IDs in them.

What: `plan` picks the code that each answer needs, `kernel` runs it under limits, and `probe`,
inside that kernel, reports what the answer does. `marking` judges the report outside the kernel.
`borrowing` and `pasting` notice answers that are not the student's own.

Results: `gradebook` writes the files, `changes` keeps the instructor's scores, and `totals` adds
up. `giving_back`, `class_page` and `summary` are for the platform, the browser and the terminal.
`wording` carries the sentences that the instructor and a student each read in their own language.
"""

from course_lib._moved import keep_old_paths

keep_old_paths(__name__)
