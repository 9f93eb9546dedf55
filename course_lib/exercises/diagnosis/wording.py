"""Put an edit into words: one that repairs the learner's code, or one that spoils the solution."""

import ast

from course_lib._language import N_
from course_lib.exercises.diagnosis.edits import Edit, Kind
from course_lib.exercises.model import Diagnosis

# The learner's `code` holds `old`, and is right with `new`.
_REPAIRS = {
    Kind.RETURN: (
        N_("`return` inside the loop"),
        N_("The function ends in the first round of `{code}`."),
    ),
    Kind.OVERWRITE: (
        N_("a write changed its own input"),
        N_("`{code}` reads `{old}` after it has been replaced."),
    ),
    Kind.STEP_ORDER: (N_("two steps in the wrong order"), N_("What must come first in `{code}`?")),
    Kind.ACCUMULATE: (N_("`{old}` in place of `{new}`"), N_("Should `{code}` add, or replace?")),
    Kind.AXIS: (N_("the wrong axis"), N_("Along which axis should `{code}` work?")),
    Kind.SIZE: (N_("the size of the wrong axis"), N_("Which size do you need in `{code}`?")),
    Kind.FUNCTION: (N_("`{old}` in place of `{new}`"), N_("Look at `{code}`.")),
    Kind.COMPARISON: (N_("the wrong condition"), N_("Exactly when should `{code}` be true?")),
    Kind.ORDER: (N_("`{old}` and `{new}` in the wrong order"), N_("Look at `{code}`.")),
    Kind.OPERATOR: (N_("`{old}` in place of `{new}`"), N_("Look at `{code}`.")),
    Kind.BRACKETS: (N_("brackets missing or misplaced"), N_("What does `{code}` compute first?")),
    Kind.SIGN: (N_("a wrong sign"), N_("Check the signs in `{code}`.")),
    Kind.DROP_STEP: (N_("a step too many"), N_("`{old}` does not belong in `{code}`.")),
    Kind.OFF_BY_ONE: (N_("off by one"), N_("A count, index or limit in `{code}` is wrong by 1.")),
    Kind.DROP_FACTOR: (N_("a factor too many"), N_("`{old}` does not belong in `{code}`.")),
    Kind.DROP_TERM: (N_("a term too many"), N_("`{old}` does not belong in `{code}`.")),
    Kind.NAME: (N_("`{old}` in place of `{new}`"), N_("Look at `{code}`.")),
    Kind.NUMBER: (N_("a wrong constant"), N_("Check the number {old} in `{code}`.")),
    Kind.FIXED: (
        N_("a fixed number in place of `{new}`"),
        N_("With the {old} in `{code}`, `{new}` has no effect there."),
    ),
    Kind.TRANSPOSE: (N_("rows and columns swapped"), N_("Does `{code}` need a transpose, or not?")),
    Kind.BROADCAST: (
        N_("broadcast along the wrong axis"),
        N_("Print the shapes in `{code}`. x[:, None] makes a column, and x[None, :] a row."),
    ),
    Kind.COPY: (
        N_("a write changed its own input"),
        N_("`{code}` makes no copy, so a later write changes numbers that you still need."),
    ),
    Kind.FLOAT: (
        N_("integer truncation"),
        N_("`{code}` holds integers, so fractions are cut off."),
    ),
    Kind.TWO: (
        N_("a factor of 2"),
        N_("Something in `{code}` is twice or half what it should be."),
    ),
    Kind.ADD_STEP: (N_("a step missing"), N_("`{new}` is missing from `{code}`.")),
    Kind.ADD_TERM: (N_("a term or factor missing"), N_("`{new}` is missing from `{code}`.")),
}
_DISCARDED = (
    N_("a result not kept"),
    N_("`{code}` returns a new array, and leaves `{new}` as it was."),
)

# The solution holds `old`, and acts like the answer with `new`.
_SPOILS = {
    Kind.ACCUMULATE: N_("`{new}` in place of `{old}`"),
    Kind.AXIS: N_("the wrong axis"),
    Kind.SIZE: N_("the size of the wrong axis"),
    Kind.FUNCTION: N_("`{new}` in place of `{old}`"),
    Kind.COMPARISON: N_("the wrong condition"),
    Kind.ORDER: N_("two quantities in the wrong order"),
    Kind.OPERATOR: N_("`{new}` in place of `{old}`"),
    Kind.BRACKETS: N_("brackets missing or misplaced"),
    Kind.SIGN: N_("a wrong sign"),
    Kind.DROP_STEP: N_("the step `{old}` left out"),
    Kind.OFF_BY_ONE: N_("a count or an index off by one"),
    Kind.DROP_FACTOR: N_("the factor or divisor `{old}` left out"),
    Kind.DROP_TERM: N_("the term `{old}` left out"),
    Kind.NAME: N_("`{new}` in place of `{old}`"),
    Kind.TRANSPOSE: N_("rows and columns swapped"),
    Kind.TWO: N_("a factor of 2"),
    Kind.STEP_ORDER: N_("two steps in the wrong order"),
}
_FRAGMENTS = ast.Attribute | ast.comprehension | ast.keyword | ast.Slice | ast.Tuple
_SWAPPED = N_("`{old}` and `{new}` swapped")
_LONG = {Kind.DROP_FACTOR: N_("a factor left out"), Kind.DROP_TERM: N_("a term left out")}


def as_repair(edit: Edit, tree: ast.FunctionDef) -> Diagnosis:
    """Name the mistake that this edit of the learner's code removes."""
    node = edit.changes[0][0]
    name, advice = _DISCARDED if edit.kind == Kind.RETURN and edit.old else _REPAIRS[edit.kind]
    if _is_swap(edit):
        name = _SWAPPED
    around = [one for one in _around(node, tree) if not isinstance(one, _FRAGMENTS)]
    shown = next((one for one in around if len(ast.unparse(one)) > 24), (around or [node])[-1])
    code = ast.unparse(shown).split("\n")[0][:120]
    return Diagnosis(name, advice).filled(old=edit.old, new=edit.new, code=code)


def can_be_named(edit: Edit, tree: ast.FunctionDef) -> bool:
    """Say whether this edit of the solution means anything to someone who has not seen it."""
    if edit.kind == Kind.NAME:
        return {edit.old, edit.new} <= {argument.arg for argument in tree.args.args}
    is_nonsense = edit.kind == Kind.DROP_STEP and edit.old in ("sin", "cos", "len", "range")
    return (edit.kind in _SPOILS and not is_nonsense) or edit.new == "abs"


def as_mistake(edit: Edit, tree: ast.FunctionDef) -> Diagnosis:
    """Name the mistake that this edit of the solution makes."""
    parameters = {argument.arg for argument in tree.args.args}
    name = _SPOILS.get(edit.kind, "")
    if _is_swap(edit):
        name = _SWAPPED
    if edit.kind == Kind.ADD_STEP:
        name = N_("an absolute value too many")
    if edit.old == "[:]":
        name = N_("a slice left out, so that too much is kept")
    if len(edit.old) > 16:  # that would show too much of the solution
        name = _LONG.get(edit.kind, name)
    around = _around(edit.changes[0][0], tree)
    for node in (part for one in around for part in ast.walk(one)):
        if isinstance(node, ast.Name) and node.id in parameters:
            advice = N_("Check the step that uses `{step}`.")
            return Diagnosis(name, advice).filled(old=edit.old, new=edit.new, step=node.id)
    if isinstance(step := around[-1], ast.Assign) and isinstance(step.targets[0], ast.Name):
        advice = N_("Our solution calls that step `{step}`.")
        return Diagnosis(name, advice).filled(old=edit.old, new=edit.new, step=step.targets[0].id)
    advice = N_("Our solution gives your result when it makes this one mistake.")
    return Diagnosis(name, advice).filled(old=edit.old, new=edit.new)


def _is_swap(edit: Edit) -> bool:
    found = {getattr(old, "id", getattr(old, "attr", None)) for old, _ in edit.changes}
    return edit.kind in (Kind.NAME, Kind.FUNCTION) and {edit.old, edit.new} <= found


def _around(node: ast.AST, tree: ast.FunctionDef) -> list[ast.AST]:
    """Return the node and those that hold it, from the inside out, as far as its statement."""
    parents = {child: one for one in ast.walk(tree) for child in ast.iter_child_nodes(one)}
    chain = [node]
    while not isinstance(chain[-1], ast.stmt) and chain[-1] in parents:
        chain.append(parents[chain[-1]])
    return chain
