"""An enum whose members are each a fixed word and its meaning for people."""

from enum import StrEnum
from typing import Self


class DescribedEnum(StrEnum):
    meaning: str

    def __new__(cls, value: str, meaning: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_, member.meaning = value, meaning
        return member
