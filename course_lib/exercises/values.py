"""Read, compare and print answers, whether they are tensors, arrays, lists or plain numbers."""

import re
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from course_lib._language import _


def as_array(value: Any) -> np.ndarray:
    """Return numbers as float64 and words in a standard form.

    For the rest, raise ValueError. Its text becomes part of a verdict, so it is translated.
    """
    if isinstance(value, torch.Tensor):
        value = value.detach().cpu().resolve_conj()
        if value.is_complex():
            raise ValueError(_("it holds complex numbers, where real ones are expected"))
        return value.double().numpy()
    if isinstance(value, str):  # NFKC maps a Japanese keyboard's full-width letters to ASCII
        return np.array(" ".join(unicodedata.normalize("NFKC", value).casefold().split()))
    if isinstance(value, list | tuple | range):
        parts = [as_array(part) for part in value]
        if len({(part.shape, part.dtype.kind) for part in parts}) > 1:
            raise ValueError(_("its parts differ in length or in kind"))
        return np.array(parts)
    array = np.asarray(value)
    if array.dtype.kind in "UO" and isinstance(value, np.ndarray):
        return as_array(array.tolist())
    if array.dtype.kind == "c":
        raise ValueError(_("it holds complex numbers, where real ones are expected"))
    if array.dtype.kind == "O" and hasattr(value, "__float__"):
        with suppress(OverflowError):
            return np.array(float(value))
        raise ValueError(_("it is far too large"))
    if array.dtype.kind not in "biuf":
        raise ValueError(_("it is a {type}, not numbers").format(type=type(value).__name__))
    return array.astype(np.float64)


def differences(got: np.ndarray, expected: np.ndarray, tolerance: float) -> np.ndarray:
    """Return True where two arrays of one shape disagree."""
    if "U" in (got.dtype.kind, expected.dtype.kind):
        return np.asarray(got.astype(str) != expected.astype(str))
    if np.isfinite(expected).all():  # the same as below, and several times quicker
        return np.asarray(~(np.abs(got - expected) <= tolerance + tolerance * np.abs(expected)))
    return np.asarray(~np.isclose(got, expected, rtol=tolerance, atol=tolerance, equal_nan=True))


def same(got: np.ndarray, expected: np.ndarray, tolerance: float) -> bool:
    """Say whether two arrays agree in shape and in every entry."""
    return got.shape == expected.shape and not differences(got, expected, tolerance).any()


def show(value: Any, indent: int = 0) -> str:
    """Return a short text for an argument or a result, its later lines indented."""
    if not isinstance(value, torch.Tensor | np.ndarray):
        return repr(value)
    array = as_array(value) if isinstance(value, torch.Tensor) else value
    if array.dtype.kind == "f":
        array = array.round(4) + 0.0  # no -0.
        if np.all(np.abs(array) < 1e15) and np.all(array == array.round()):
            array = array.astype(np.int64)
    text = np.array2string(
        array, 88, 4, suppress_small=True, separator=", ", prefix=" " * indent, threshold=64
    )
    return text if "\n" in text else re.sub(r"(?<=[\[ ]) +| +(?=[,\]])", "", text)  # no columns
