"""Copy the lessons to a folder and open them in JupyterLab.

Run it again whenever you like. It restores missing files and updates those that you have not
touched. It never overwrites a file that you have changed: a newer version is put beside it.
"""

import argparse
import sqlite3

from course_lib.cli._options import path_of


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [DIR] [--no-launch | JUPYTER_OPTION ...]"
    parser.add_argument(
        "folder",
        metavar="DIR",
        nargs="?",
        default="my-lessons",
        help="where your copy lives; made if need be (default: %(default)s)",
    )
    parser.add_argument("--no-launch", action="store_true", help="only copy")
    jupyter = parser.add_argument(
        "jupyter",
        nargs=argparse.REMAINDER,
        metavar="JUPYTER_OPTION",
        help="passed on to JupyterLab, such as --port 9000 or --no-browser",
    )
    jupyter.required = False
    parser.set_defaults(print_help=parser.print_help)


def run(arguments: argparse.Namespace) -> int:
    from course_lib.classroom.lab import open_lab
    from course_lib.classroom.trust import trust_copies
    from course_lib.classroom.working_copy import FileStatus, copy_lessons, describe

    # All that follows DIR arrives here, so that no option's value is ever taken for DIR.
    if {"-h", "--help"} & set(arguments.jupyter):
        arguments.print_help()
        return 0
    launch = not arguments.no_launch and "--no-launch" not in arguments.jupyter
    options = [word for word in arguments.jupyter if word not in ("--", "--no-launch")]
    if options and not options[0].startswith("-"):
        raise ValueError(
            f"{options[0]!r} is not an option. If the folder's name has a space, put it in quotes."
        )
    if options and not launch:
        raise ValueError(f"{options[0]} is for JupyterLab, which --no-launch does not open.")

    folder = path_of(arguments.folder, "DIR").absolute()
    outcomes = copy_lessons(folder, beside=True)
    print(describe(folder, outcomes), flush=True)
    try:
        trust_copies(outcomes)
    except (OSError, sqlite3.Error) as error:
        print(f"Jupyter could not sign the lessons: {error}. A figure moves once its cell has run.")
    if launch:
        # A newcomer lands in the first lesson. Later, JupyterLab restores whatever was open.
        is_new = set(outcomes.values()) == {FileStatus.COPIED}
        open_lab(folder, options, first_file=min(outcomes) if is_new else None)
    return 0
