"""Explain an error message in plain words."""

import re

from course_lib._language import N_
from course_lib.exercises.model import Diagnosis

_WRONG_LIBRARY = (
    r"must be Tensor, not numpy|expected Tensor as .* numpy|'numpy\.\w+' object has no attribute"
    r"|unsupported operand .*('numpy\.ndarray' and 'Tensor'|'Tensor' and 'numpy\.ndarray')"
    r"|invalid combination of arguments - got \([^)]*(numpy|out=NoneType)|can't assign a numpy"
    r"|unexpected keyword argument '(dim|keepdim)'|'Tensor' object has no attribute '(astype|copy)'"
    r"|Concatenation operation is not implemented for NumPy"
)
_OUT_OF_BOUNDS = r"index (-?\d+) is out of bounds for (?:dimension|axis) (\d+) with size (\d+)"

# A pattern, the mistake's name and the advice. {first} and {second} are the pattern's groups.
_ERRORS = [
    (
        r"NameError: name '(np|numpy|math|torch|F|nn)' is not",
        N_("`{first}` not imported"),
        N_("Import it at the top of the cell."),
    ),
    (
        r"NameError: name '(sin|cos|sqrt|log2?|exp|pi|inf|floor|ceil|softmax|arange|zeros)' is not",
        N_("`{first}` without its module"),
        N_("Put math. or torch. before it."),
    ),
    (
        r"NameError: name '(\w+)' is not",
        N_("`{first}` is not defined"),
        N_("Check its spelling. Sizes such as T and D must be read from the arguments."),
    ),
    (
        r"UnboundLocalError: .*?'(\w+)'",
        N_("`{first}` read before it has a value"),
        N_("Give it a value before that line, on every path through the code."),
    ),
    (
        r"only (one element tensors|length-1 arrays|0-dimensional arrays) can be converted"
        r"|Tensor with \d+ elements cannot be converted",
        N_("a whole array given to a function for one number"),
        N_(
            "math.sin, math.log, int and float take one number. "
            "For a tensor, use x.sin() or x.long()."
        ),
    ),
    (
        r"Boolean value of Tensor with more|truth value of an array",
        N_("a whole array in `if`, `min` or `max`"),
        N_("These take single numbers. For every entry at once, use torch.where or .clip."),
    ),
    (
        r"(\w+)\(\): argument .* must be Tensor, not (?:int|float|list)",
        N_("a plain number or list given to torch.{first}"),
        N_("It needs a tensor. For one number, use the math module."),
    ),
    (
        r"expected Tensor as element \d+ in argument \d+, but got (?:int|float|list)",
        N_("plain numbers joined as if they were tensors"),
        N_("torch.cat and torch.stack join tensors. Make one with torch.tensor or torch.full."),
    ),
    (
        _WRONG_LIBRARY,
        N_("NumPy and torch mixed"),
        N_("Use one of them in the whole function. NumPy has `axis` where torch has `dim`."),
    ),
    (
        r"size of tensor a \((\d+)\) must match the size of tensor b \((\d+)\)"
        r"|broadcast together with shapes (\S+) (\S+)"
        r"|expanded size of the tensor \((\d+)\) must match the existing size \((\d+)\)"
        r"|broadcast input array from shape (\S+) into shape (\S+)",
        N_("shapes that do not broadcast"),
        N_(
            "{first} meets {second}. Shapes are lined up from the last axis, and each two sizes "
            "must be equal or 1. Print both shapes; x[:, None] adds an axis."
        ),
    ),
    (
        r"shapes cannot be multiplied|matmul: Input operand|size mismatch, got|not aligned"
        r"|inconsistent tensor size",
        N_("a matrix product whose sizes do not fit"),
        N_("In a @ b, a must have as many columns as b has rows. Check the order, and any .T."),
    ),
    (
        r"must match except|same number of dimensions|each tensor to be equal size"
        r"|must match exactly|must have the same shape|inhomogeneous|expected sequence of length",
        N_("pieces of different shapes joined"),
        N_("Print each piece's shape. Is one too short, or is the joining axis wrong?"),
    ),
    (
        r"'float' object cannot be interpreted as an integer|indices must be (long|integers)"
        r"|only integers, slices|indices must be of integer|tuple of ints.*float"
        r"|only integer tensors of a single element|Expected dtype int|arrays used as indices",
        N_("a float used as an index or a size"),
        N_("The operator / always gives a float. Use //, int(x) or x.long()."),
    ),
    (
        r"floating point or complex|not implemented for '(Long|Int)'|can't be cast to the desired"
        r"|Cannot cast ufunc|negative integer powers|same dtype|expected scalar type",
        N_("the wrong type of number"),
        N_("This step needs floats of one type. Convert with .float() first."),
    ),
    (
        r"for \^|bitwise_xor",
        N_("`^` in place of `**`"),
        N_("In Python, a power is written with two stars."),
    ),
    (
        r"'(?:builtin_function_or_method|method)'",
        N_("a method named but not called"),
        N_("Put brackets after it, as in x.sum()."),
    ),
    (
        r"'(torch\.Size|tuple|Tensor|int|float|numpy\.ndarray)' object is not callable",
        N_("round brackets after something that is no function"),
        N_("Index with square brackets, as in x.shape[0], and write * for a product."),
    ),
    (
        r"'(list|float|int|tuple)' object has no attribute '(\w+)'",
        N_("a Python {first} used as a tensor"),
        N_("Only a tensor has `{second}`. Convert with torch.tensor, or use the math module."),
    ),
    (
        r"can't multiply sequence|unsupported operand.*'(list|range)'|unary -: 'list'",
        N_("arithmetic on a list"),
        N_("A list does not compute entry by entry. Make it a tensor, or use a loop."),
    ),
    (
        r"(?:object|module '\w+') has no attribute '(\w+)'",
        N_("`{first}` does not exist there"),
        N_("Check its spelling, and whether it belongs to torch, NumPy or math."),
    ),
    (
        r"softmax\(\) (?:received an invalid|missing)",
        N_("softmax without an axis"),
        N_("Say along which axis the weights add up to 1, with dim=."),
    ),
    (
        r"Dimension out of range|AxisError|too many indices|tuple index out of|values to unpack",
        N_("the wrong number of axes"),
        N_("Compare your code with the shapes in the docstring. Axes count from 0."),
    ),
    (
        r"list (?:assignment )?index out of range",
        N_("an index past the end of a list"),
        N_("A list of n entries ends at index n - 1, and grows only with append."),
    ),
    (
        r"is invalid for input of size|cannot reshape array",
        N_("a reshape that changes the number of entries"),
        N_("The new sizes must multiply to the same total as the old ones."),
    ),
    (r"ZeroDivisionError", N_("a division by 0"), N_("Work out the divisor for the input above.")),
    (
        r"step must be greater than zero",
        N_("a negative step"),
        N_("Reverse a tensor with x.flip(0)."),
    ),
    (
        r"positional arguments? but|required positional argument",
        N_("the wrong number of arguments"),
        N_("Keep the function's first line as it was handed out, and check each call in it."),
    ),
]


def is_wrong_library(error: str) -> bool:
    """Say whether the error comes from giving NumPy's arrays to torch's code, or the reverse."""
    return re.search(_WRONG_LIBRARY, error) is not None


def explain_error(error: str, has_rows: bool) -> Diagnosis | None:
    """Return what the error means, if it is a familiar one."""
    if found := re.search(_OUT_OF_BOUNDS, error):
        index, axis, size = map(int, found.groups())
        if index != size:
            name = N_("an index outside the array")
        elif axis == 0 and has_rows:
            name = N_("an IndexError at the last row, from reading one past the end")
        else:
            name = N_("an index one past the end")
        advice = N_("The code reads index {index}, but the last index is {last}.")
        return Diagnosis(name, advice).filled(index=index, last=size - 1)
    for pattern, name, advice in _ERRORS:
        if found := re.search(pattern, error):
            groups = [group for group in found.groups() if group]
            return Diagnosis(name, advice).filled(
                **dict(zip(("first", "second"), groups, strict=False))
            )
    return None
