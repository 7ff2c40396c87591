"""Python with a limit that processes share and that outlives them: MAX calls in SPAN seconds.

It makes one call at a time. With threads it costs more, and charges stale times, which the server then refuses.
"""

import os

import httpx
import orjson
from pyrate_limiter import Duration, limiter_factory
from pyrate_limiter.extras.httpx_limiter import RateLimiterTransport
from tenacity import retry, stop_after_attempt, wait_random_exponential

import job

limiter = limiter_factory.create_sqlite_limiter(
    int(os.getenv("MAX", 1_000_000)),
    int(os.getenv("SPAN", 86_400)) * Duration.SECOND,
    db_path=os.path.expanduser("~/limiter.sqlite"),
    use_file_lock=True,
)
client = httpx.Client(transport=RateLimiterTransport(limiter))


@retry(stop=stop_after_attempt(5), wait=wait_random_exponential())
def get(id):
    return job.read(orjson.loads(client.get(job.address(id)).raise_for_status().content))


print(sum(map(get, range(1, job.count + 1))))
