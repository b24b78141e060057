"""Damaged copies of a file or a line."""

import json

_ODD = (
    None,
    True,
    -1,
    2**70,
    10**400,
    1e308,
    0.5,
    "",
    "nan",
    "x",
    [],
    [[]],
    [1, [2]],
    {},
    {"data": 1},
)


def damaged(content, random, count):
    """Half have bytes changed, lost or added. In the others, if it is JSON, one value is odd."""
    for number in range(count):
        if number % 2 and content.startswith(b"{"):
            lines = [json.loads(line) for line in content.splitlines()]
            holder, key = random.choice(list(_places(lines)))
            holder[key] = random.choice(_ODD)
            yield "\n".join(map(json.dumps, lines)).encode()
        else:
            start = random.randrange(len(content))
            end = start + random.choice((0, 1, 1, 5, len(content)))
            yield content[:start] + random.randbytes(random.randrange(3)) + content[end:]


def _places(value):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield value, key
            yield from _places(item)
