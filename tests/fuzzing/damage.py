"""Damaged copies of a file. Some changes are blind, and some keep its format, to get further."""

import contextlib
import io
import json
import re
import struct
import zipfile
import zlib

import numpy as np

_NUMBERS = (-1, 0, 1, 2, 0.5, -0.0, 255, 10**5, 2**31, 2**32 - 1, 2**63, 10**400, 1e308, 5e-324)
_VALUES = (
    *(*_NUMBERS, np.nan, np.inf, None, True, "", "nan", "x", "7", "\0", "\ud800", "x" * 5000),
    *([], [[]], [1, [2]], ["x"], [None], [1, 2], {}, {"data": 1}, {"x": []}),
    {"dtype": "int64", "shape": [2], "data": [1, 0]},
    {"dtype": "float16", "shape": [], "data": "inf"},
    {"dtype": "bool", "shape": [1, 1, 4], "data": [1, 0, 1, 1]},
    {"dtype": "float32", "shape": [0, 4], "data": []},
    {"dtype": "float32", "shape": [2**28, 0], "data": []},
)
_WORDS = (
    *(str(number).encode() for number in _NUMBERS),
    *b'NaN inf 1e999 null true "" "\\ud800" [] {} , \xff \0 &x; &#0; <a/> ooooooo oooooo7'.split(),
    *(b"", b"\n", b"9" * 5000, b"[" * 5000, b"<a>" * 5000),
)
_ARRAYS = (
    *map(np.array, (np.nan, -1, 10**5, True, "x", b"x", 1j, [1, 0], ["x"], [[1.5]], [2**64 - 1])),
    *(np.zeros(2, dtype) for dtype in (">f4", "g", "M8[s]", "f4,i4", "V4")),
)
_HEADERS = (("<f4", (0, 4)), ("<f4", (2**28, 0)), ("<f8", (2**40,)), ([], (2**40,)), ("<U0", (9,)))
_TOKEN = re.compile(rb'-?[\d.]+|"[^"]*"|\w+|\[[^\[\]]*\]|<(\w+)>[^<]*</\1>')
_PNG = b"\x89PNG\r\n\x1a\n"
_CHUNKS = b"PLTE tRNS iCCP zTXt iTXt eXIf acTL fcTL fdAT gAMA pHYs IHDR IDAT".split()


def damaged(content, random):
    for _ in range(random.choice((1, 1, 1, 1, 1, 2, 3))):
        ways = [_bytes, _token]
        if content.startswith((b"{", b"[")):
            ways += [_json] * 8
        elif content.startswith((_PNG, b"PK")):
            ways = [_bytes, *[_png if content.startswith(_PNG) else _npz] * 4]
        # An earlier change may have left nothing that this one can parse.
        with contextlib.suppress(Exception):
            content = random.choice(ways)(content, random)
    return content


def _bytes(content, random):
    start = random.randint(0, len(content))
    end = start + random.choice((0, 1, 1, 1, 4, len(content)))
    other = random.randint(0, len(content))
    new = random.choice((b"", random.randbytes(1), random.randbytes(4), content[other:][:40]))
    return content[:start] + new + content[end:]


def _token(content, random):
    tokens = list(_TOKEN.finditer(content))
    old, other = random.choice(tokens), random.choice(tokens)
    new = random.choice(_WORDS if random.random() < 0.8 else (other[0], old[0] * 2))
    return content[: old.start()] + new + content[old.end() :]


def _json(content, random):
    try:
        lines = [json.loads(content)]
    except ValueError:
        lines = [json.loads(line) for line in content.splitlines()]
    holder, key = _place(lines, random)
    old, (home, other) = holder[key], _place(lines, random)
    related = [[old], json.loads(json.dumps(home[other]))]
    related += [old * 2, old[:-1], old[::-1]] if isinstance(old, list | str) else []
    related += [old + 1, -old, random.choice(_NUMBERS)] * 3 if type(old) in (int, float) else []
    holder[key] = random.choice(random.choice((_VALUES, related)))
    if random.random() < 0.1:
        del holder[key]
    return "\n".join(map(json.dumps, lines)).encode()


def _place(lines, random):
    """Each kind of place is as likely as another, however many elements a list has."""
    kinds = {}

    def visit(holder, kind):
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            own = (*kind, key if isinstance(key, str) else None)
            kinds.setdefault(own, []).append((holder, key))
            if isinstance(holder[key], dict | list):
                visit(holder[key], own)

    visit(lines, ())
    return random.choice(random.choice(list(kinds.values())))


def _png(content, random):
    """With right checksums."""
    chunks, rest = [], content.removeprefix(_PNG)
    while rest:
        size, name = struct.unpack_from(">I4s", rest)
        chunks, rest = [*chunks, (name, rest[8 : 8 + size])], rest[12 + size :]
    place = random.randrange(len(chunks))
    name, data = chunks[place]
    if name == b"IHDR":
        fields = list(struct.unpack(">IIBBBBB", data))
        field = random.randrange(len(fields))
        fields[field] = random.choice((0, 1, 10**5, 2**31) if field < 2 else (1, 2, 3, 4, 6, 16))
        chunks[place] = name, struct.pack(">IIBBBBB", *fields)
    elif name == b"IDAT" and random.random() < 0.6:
        chunks[place] = name, zlib.compress(_bytes(zlib.decompress(data), random))
    else:
        filling = random.choice((random.randbytes, bytes))(random.choice((0, 1, 4, 8, 26)))
        chunks.insert(place, (random.choice(_CHUNKS), filling))
    return _PNG + b"".join(
        len(data).to_bytes(4) + name + data + zlib.crc32(name + data).to_bytes(4)
        for name, data in chunks
    )


def _npz(content, random):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name, way = random.choice(list(members)), random.random()
    if way < 0.15:
        header = dict(zip(("descr", "shape"), random.choice(_HEADERS), strict=True))
        np.lib.format.write_array_header_1_0(
            file := io.BytesIO(), header | {"fortran_order": False}
        )
        members[name] = file.getvalue()
    elif way < 0.5:
        np.save(file := io.BytesIO(), random.choice(_ARRAYS))
        members[name] = file.getvalue()
    elif way < 0.8:
        members[name] = random.choice((_token, _bytes))(members[name], random)
    else:
        known = random.choice(("error", "format", "id", "input", "operation", "probe", "set/cases"))
        members[random.choice((known, f"0/{name}", f"{name}/0", "²"))] = members.pop(name)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member)
    return file.getvalue()
