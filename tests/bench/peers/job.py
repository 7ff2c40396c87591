"""What the Python peers share. Each is run as: python3 PEER.py URL OPERATION COUNT CONCURRENCY"""

import sys

url, operation = sys.argv[1:3]
count, concurrency = map(int, sys.argv[3:5])


def address(id):
    return f"{url}/{operation}?id={id}"


def read(reply):
    if operation == "quote":
        return reply["id"] + len(reply["bars"])
    return sum(fact["val"] for fact in reply["facts"]["us-gaap"]["AccountsPayableCurrent"]["units"]["USD"])
