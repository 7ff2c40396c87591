"""Compares ration.json with Python's json on generated documents, a third of them damaged.

    compare_json.py RATION [SECONDS]

Both must refuse the same documents and read the rest as the same values, bit for bit. What Ration writes,
Python must read as the same again.
"""

import json
import math
import pathlib
import random
import struct
import subprocess
import sys
import time

BATCH = 10000
EDGES = [0, 10**15, 2**53, 2**63, 2**64]
PIECES = ["a", " ", "é", "☃", "😀", "\x7f", "[]", "1.0", "u", "x" * 60]
PIECES += r'\" \\ \/ \b \f \n \r \t \u0000 \u00FF \uffff \ud83d \ude00'.split()


def digits(most):
    return "".join(random.choices(random.choice(["0123456789", "0001", "9990"]), k=random.randint(1, most)))


def number():
    if random.random() < 0.2:
        return repr(math.ldexp(random.uniform(-1, 1), random.randint(-1080, 1023)))
    whole = abs(random.choice(EDGES) + random.randint(-2, 2)) if random.random() < 0.4 else int(digits(22))
    fraction = random.choice(["", "." + digits(22)])
    exponent = random.choice(["", "", random.choice(["e", "E+", "e-"]) + digits(3)])
    return f"{random.choice(['', '-'])}{whole}{fraction}{exponent}"


def string():
    return '"' + "".join(random.choices(PIECES, k=random.randint(0, 4))) + '"'


def space():
    return random.choice(["", "", "", " ", "\r\n\t", " " * random.randrange(70)])


def value(depth):
    kind, count = random.randrange(6 if depth else 4), range(random.randrange(5))
    if kind == 4:
        text = "[" + space() + ",".join(value(depth - 1) for _ in count) + "]"
    elif kind == 5:
        text = "{" + space() + ",".join(string() + space() + ":" + value(depth - 1) for _ in count) + "}"
    else:
        text = [number, number, string, lambda: random.choice(["true", "false", "null"])][kind]()
    return space() + text + space()


def document():
    text = bytearray(f"[{value(4)},{value(2)}]".encode())
    if random.randrange(3) == 0:
        at = random.randrange(len(text))
        new = random.choices(b'"\\[]{},: 0-+e.\0\x0c\xc3\xed\xff', k=random.randrange(2))
        text[at : at + random.randrange(2)] = new
    return bytes(text)


# What neither 64 bits nor a double can hold stays text, as docs/json.md says.
def read_integer(text):
    return -0.0 if text == "-0" else int(text) if -(2**63) <= int(text) < 2**63 else text


def read_float(text):
    is_zero = not text.lower().partition("e")[0].strip("-0.")
    return float(text) if is_zero or 0 < abs(float(text)) < math.inf else text


def read(text):
    return json.loads(text.decode(), parse_int=read_integer, parse_float=read_float)


def describe(item):
    if isinstance(item, float):
        return "f" + struct.pack(">d", item).hex()
    if isinstance(item, str):
        return "s" + item.encode(errors="surrogatepass").hex()
    if isinstance(item, list):
        return "[" + ",".join(map(describe, item)) + "]"
    if isinstance(item, dict):
        return "{" + ",".join(sorted(f"{describe(key)}:{describe(part)}" for key, part in item.items())) + "}"
    return json.dumps(item)


def agrees(text, answer):
    try:
        expected = read(text)
    except ValueError:
        return answer == "refused"
    described, _, written = answer.partition(" ")
    return described == describe(expected) and read(bytes.fromhex(written)) == expected


def compare_batch(ration):
    documents = [document() for _ in range(BATCH)]
    command = [ration, "run", pathlib.Path(__file__).with_suffix(".lua")]
    lines = "".join(text.hex() + "\n" for text in documents)
    answers = subprocess.run(command, input=lines, stdout=subprocess.PIPE, text=True, check=True).stdout
    for text, answer in zip(documents, answers.splitlines(), strict=True):
        if not agrees(text, answer):
            sys.exit(f"Python disagrees about {text!r}, of which Ration says {answer}")


def main(ration, seconds=0):
    random.seed(None if seconds else 1)
    deadline, count = time.monotonic() + float(seconds), 0
    while count == 0 or time.monotonic() < deadline:
        compare_batch(ration)
        count += BATCH
    print(f"Done {count} documents")


main(*sys.argv[1:])
