"""The API reference: a page for each public module, which autosummary and autodoc fill in."""

import inspect
import re
import sys
from functools import cache
from types import ModuleType

import course_lib
from book.public import homes, modules

# A class also shows the members of a base that has no entry, such as the models' own.
MEMBERS = """
   :members:
   :inherited-members: Module, PositionScheme, BaseException, str, tuple
   :exclude-members: named_modules, {constants}
"""
CONSTANT = """
.. py:data:: {name}
   :no-typesetting:

.. autodata:: {home}.{name}
   :no-index:
"""


@cache
def pages() -> dict[str, str]:
    """Return the reStructuredText of each page, by its path."""
    return {f"api/{module.__name__}.rst": _page(module) for module in modules()}


def _page(module: ModuleType) -> str:
    title = module.__name__
    head = f"{title}\n{'=' * len(title)}\n\n.. automodule:: {title}"
    if module is course_lib:  # its names have their entries elsewhere
        rows = "".join(f"   ~{homes()[name].partition('.')[2]}\n" for name in module.__all__)
        about = "After ``import course_lib as cl``, each of these is an attribute of ``cl``."
        return f"{head}\n\n{about}\n\n.. autosummary::\n   :nosignatures:\n\n{rows}"
    # autodoc finds a constant's docstring only in the file that assigns it.
    constants = {name: home for name in module.__all__ if (home := _assigned_in(title, name))}
    entries = (CONSTANT.format(name=name, home=home) for name, home in constants.items())
    return head + MEMBERS.format(constants=", ".join(constants)) + "".join(entries)


def _assigned_in(package: str, name: str) -> str | None:
    for path in sorted(path for path in sys.modules if f"{path}.".startswith(f"{package}.")):
        if re.search(rf"^{name}(:.*)? = ", inspect.getsource(sys.modules[path]), re.MULTILINE):
            return path
    return None
