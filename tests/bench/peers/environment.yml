# The peers that conda-forge has, and the Node that runs those of package.json.
channels: [conda-forge, nodefaults]
dependencies:
  - aiohttp=3.14.3
  - aiolimiter=1.2.1
  - filelock=4.2.0
  - httpx=0.28.1
  - k6=1.2.3
  - nodejs=22
  - orjson=3.12.0
  - psycopg=3.3.3
  - psycopg-pool=3.3.0
  - pyrate-limiter=4.1.0
  - python=3.12
  - requests=2.33.0 # requests-cache cannot store the replies of 2.34
  - requests-cache=1.3.1
  - tenacity=9.2.1
  - uvloop=0.22.1
