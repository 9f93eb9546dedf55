"""Text that the instructor reads in English, and a student in the language of their notebook."""

from functools import reduce

from course_lib._language import _


class Bilingual(str):
    """English text that keeps its message and its fields, so that `shown` can translate it.

    What `str`'s own methods make of it is plain English.
    """

    message: str
    fields: dict[str, object]


def bilingual(message: str, /, **fields: object) -> str:
    """Fill in a message that is marked for the catalogue. A field may be bilingual itself."""
    text = Bilingual(message.format(**fields))
    text.message, text.fields = message, fields
    return text


def shown(text: str) -> str:
    """Return the text in the current language. Any that is not bilingual stays as it is."""
    if not isinstance(text, Bilingual):
        return text
    fields = {name: shown(x) if isinstance(x, str) else x for name, x in text.fields.items()}
    return _(text.message).format(**fields)


def sentences(*texts: str) -> str:
    """Join the texts that are not empty. Japanese has no space between them."""
    return _joined("{first} {second}", texts)  # the checker's catalogue has this message


def lines(*texts: str) -> str:
    """Put each text that is not empty on a new line."""
    return _joined("{first}\n{second}", texts)


def _joined(message: str, texts: tuple[str, ...]) -> str:
    present = [text for text in texts if text] or [""]
    return reduce(lambda first, second: bilingual(message, first=first, second=second), present)
