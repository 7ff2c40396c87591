"""Python with a cache on disk."""

import os

import orjson
from requests_cache import CachedSession

import job

session = CachedSession(os.path.expanduser("~/cache.sqlite"), expire_after=86_400, wal=True)
session.trust_env = False  # or each request would search the environment for proxies
print(sum(job.read(orjson.loads(session.get(job.address(id)).content)) for id in range(1, job.count + 1)))
