"""Lines such as ``Ann: Bo, Cy``, which give a set's elements or a vertex's neighbours."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from qertify.graphs.reading import InstanceFile

_SEPARATOR = re.compile(r"[,;|\t]")
_SPACED_NUMBERS = re.compile(r"[\d. ]+")


class NamedList(NamedTuple):
    line: int
    name: str
    """What stands before a colon or an equals sign, if there is one."""
    members: str


def named_lists(file: InstanceFile) -> Iterator[NamedList]:
    for line, text in file.texts():
        text = re.split(r"(?:^|\s)(?:#|%|//)", text)[0]
        *name, members = re.split(r"[:=]", text, maxsplit=1)
        if name or _bare(members):
            yield NamedList(line, _member("".join(name).replace('"', "")), members)


def split_members(texts: Iterable[str], may_hold_spaces: bool = False) -> list[list[str]]:
    """Commas and the like part the members, or spaces if no list has any or they are numbers."""
    lists = list(map(_bare, texts))
    may_hold_spaces = may_hold_spaces or any(map(_SEPARATOR.search, lists))

    def split(text: str) -> list[str]:
        is_spaced = not may_hold_spaces or _SPACED_NUMBERS.fullmatch(text)
        words = text.split() if is_spaced else _SEPARATOR.split(text)
        return list(filter(None, map(_member, words)))

    return list(map(split, lists))


def _bare(text: str) -> str:
    return re.sub(r'[\[\]{}()"]', "", text).strip().rstrip(",;|")


def _member(word: str) -> str:
    """7.0 is 7."""
    name = unicodedata.normalize("NFC", word.strip().strip("'"))
    return re.sub(r"^(\d+)\.0+$", r"\1", name)
