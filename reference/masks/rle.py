"""COCO's run-length encoding. Runs go down the columns, and the first is of background."""

from collections.abc import Sequence
from itertools import groupby

from detspec.reference.masks import Mask

__all__ = ["rle_decode", "rle_encode", "rle_from_string", "rle_to_string"]


def rle_encode(mask: Mask) -> list[int]:
    pixels = [bool(value) for column in zip(*mask, strict=True) for value in column]
    runs = [len(list(run)) for _, run in groupby(pixels)]
    return [0, *runs] if pixels[0] else runs


def rle_decode(counts: Sequence[int], size: Sequence[int]) -> list[list[bool]]:
    height, width = size
    if any(run < 0 for run in counts) or sum(counts) != height * width:
        raise ValueError(f"the runs do not add up to a mask of {height} by {width}")
    pixels = [index % 2 == 1 for index, run in enumerate(counts) for _ in range(run)]
    return [[pixels[x * height + y] for x in range(width)] for y in range(height)]


def rle_to_string(counts: Sequence[int]) -> str:
    """Each number in signed base 32, lowest digit first, as the characters from "0" on.

    32 is added to every digit but a number's last. From the fourth run on, the number is the
    difference from the run two before.
    """
    text = ""
    for index, run in enumerate(counts):
        number = int(run - counts[index - 2] if index > 2 else run)
        while not -16 <= number < 16:
            number, digit = divmod(number, 32)
            text += chr(ord("0") + 32 + digit)
        text += chr(ord("0") + number % 32)
    return text


def rle_from_string(text: str) -> list[int]:
    counts: list[int] = []
    number, place = 0, 1
    for character in text:
        digit = ord(character) - ord("0")
        if not 0 <= digit < 64:
            raise ValueError(f"{character!r} is no character of an RLE string")
        if digit >= 32:
            number, place = number + (digit - 32) * place, place * 32
        else:
            number += (digit - 32 if digit >= 16 else digit) * place
            counts.append(number + counts[-2] if len(counts) > 2 else number)
            number, place = 0, 1
    if place > 1:
        raise ValueError("the RLE string ends within a number")
    return counts
