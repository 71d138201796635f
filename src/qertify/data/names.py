"""Matching the names that a user types to those that a table has."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence

from qertify.base.text import first_few
from qertify.errors import InputError


def name_key(name: object) -> str:
    """What two spellings of one column name share.

    Case, spacing and underscores do not count, nor does the mark that NumPy puts before a header.
    """
    words = unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split()
    return " ".join(words).removeprefix("# ")


def category_key(text: str) -> str:
    """What two spellings of one category share.

    Case counts only in codes such as the genotypes ``Aa`` and ``AA``.
    """
    text = " ".join(
        unicodedata.normalize("NFKC", text).replace("\u2019", "'").replace("\u2013", "-").split()
    )
    return text if len(text) <= 2 and text.lower() != "no" else text.casefold().removesuffix(".")


def find_columns(wanted: Sequence[str], present: Iterable[str], source: object) -> list[str]:
    """Return each wanted name as ``present`` spells it, or say which one ``source`` lacks."""
    exact = dict.fromkeys(present)
    loose: dict[str, list[str]] = {}
    for name in exact:
        loose.setdefault(name_key(name), []).append(name)
    asked = set(wanted)
    found = []
    for name in wanted:
        spellings = [name]
        if name not in exact:
            spellings = [one for one in loose.get(name_key(name), []) if one not in asked]
        if len(spellings) != 1:
            unasked = [one for one in exact if one not in asked]
            close = spellings or difflib.get_close_matches(name, unasked, n=1)
            advice = f" Did you mean {close[0]!r}?" if close else ""
            raise InputError(
                f"{source} has no column {name!r}. Its columns are {listed(list(exact))}.{advice}"
            )
        found.append(spellings[0])
    return found


def listed(names: Sequence[object], most: int = 12) -> str:
    return first_few(names, most, lambda name: repr(str(name)[:60]))
