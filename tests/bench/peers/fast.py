"""Python at its fastest, with the limit in memory."""

import asyncio

import aiohttp
import orjson
import uvloop
from aiolimiter import AsyncLimiter
from tenacity import retry, stop_after_attempt, wait_random_exponential

import job

limiter = AsyncLimiter(1_000_000, 86_400)


@retry(stop=stop_after_attempt(5), wait=wait_random_exponential())
async def get(session, id):
    async with limiter, session.get(job.address(id)) as response:
        return orjson.loads(await response.read())


async def work(session, ids):
    total = 0
    for id in ids:
        total += job.read(await get(session, id))
    return total


async def main():
    ids = iter(range(1, job.count + 1))
    connector = aiohttp.TCPConnector(limit=job.concurrency)
    async with aiohttp.ClientSession(connector=connector, raise_for_status=True) as session:
        print(sum(await asyncio.gather(*(work(session, ids) for _ in range(job.concurrency)))))


uvloop.run(main())
