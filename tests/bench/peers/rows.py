"""The cases of workflows/csv.lua with Python's csv and json modules, on dictionaries."""

import csv
import io
import json
import os
import time

COUNT = int(os.environ["COUNT"])
COLUMNS = ["ticker", "date", "name", "close", "change", "volume"]


def make_rows():
    return [
        {
            "ticker": f"T{i % 5000}",
            "date": f"2026-{i % 12 + 1:02}-{i % 28 + 1:02}",
            "name": "Acme, Inc." if i % 10 == 0 else "Acme Holdings",
            "close": (10000 + i * 7 % 90000) / 100,
            "change": (i % 401 - 200) / 100,
            "volume": i,
        }
        for i in range(1, COUNT + 1)
    ]


def opened(name, mode="r"):
    return open(name, mode, newline="", encoding="utf-8")


def write(file, rows, columns=COLUMNS):
    with file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(rows)


def write_jsonl(rows):
    with opened("out.jsonl", "w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def typed(row):
    row["close"], row["change"], row["volume"] = float(row["close"]), float(row["change"]), int(row["volume"])
    return row


def last_of(rows):
    for row in rows:
        pass
    return row


CASES = {
    "csv.write": (make_rows, lambda rows: write(opened("out.csv", "w"), rows)),
    "csv.write, finding the columns": (
        make_rows,
        lambda rows: write(opened("out.csv", "w"), rows, sorted(set().union(*rows))),
    ),
    "csv.encode": (make_rows, lambda rows: write(io.StringIO(), rows)),
    "csv.read": (None, lambda _: list(csv.DictReader(opened("rows.csv")))),
    "csv.read with types": (None, lambda _: list(map(typed, csv.DictReader(opened("rows.csv"))))),
    "csv.each": (None, lambda _: [last_of(csv.DictReader(opened("rows.csv")))]),
    "csv.decode": (lambda: opened("rows.csv").read(), lambda text: list(csv.DictReader(io.StringIO(text)))),
    "jsonl.write": (make_rows, write_jsonl),
    "jsonl.read": (None, lambda _: list(map(json.loads, opened("rows.jsonl")))),
    "jsonl.each": (None, lambda _: [last_of(map(json.loads, opened("rows.jsonl")))]),
}

prepare, job = CASES[os.environ["CASE"]]
given = prepare() if prepare else None
began = time.process_time()
rows = job(given)
print(time.process_time() - began, flush=True)
assert prepare is make_rows or int(rows[-1]["volume"]) == COUNT
os._exit(0)
