"""Takes places under a limit that processes share, one at a time: python3 admissions.py STORE COUNT [URL]

With a URL it also makes a call for each, with the standard library's client, which is the cheapest.
It says "ready", waits for a line, and says "done" after the last place.
"""

import sys
import time
from http.client import HTTPConnection

import orjson
from pyrate_limiter import Duration, Limiter, PostgresBucket, Rate, SQLiteBucket

store, count = sys.argv[1], int(sys.argv[2])
rates = [Rate(1_000_000, Duration.DAY)]
is_postgres = store.startswith("postgres://")
if is_postgres:
    from psycopg_pool import ConnectionPool

    url, table = store.split("?schema=")
    bucket = PostgresBucket(ConnectionPool(url, min_size=1, max_size=2, open=True), table, rates)
else:
    bucket = SQLiteBucket.init_from_file(rates, db_path=store, use_file_lock=True)
limiter = Limiter(bucket)
server = HTTPConnection(sys.argv[3].removeprefix("http://")) if sys.argv[3:] else None

print("ready", file=sys.stderr, flush=True)
sys.stdin.readline()
for id in range(count):
    # On PostgreSQL it refuses whenever another process has the lock. Asking again soon is its best case.
    while not limiter.try_acquire("all", blocking=not is_postgres):
        time.sleep(0.001)
    if server:
        server.request("GET", f"/quote?id={id}")
        assert orjson.loads(server.getresponse().read())["id"] == id
print("done", file=sys.stderr, flush=True)
