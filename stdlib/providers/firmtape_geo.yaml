# What is published and what is assumed: docs/firmtape.md.
providers:
  firmtape_geo:
    description: FirmTape's Geo, REST and MCP on one budget
    # Assumed: this is the host of Geo's MCP server.
    url: https://geo.firmtape.com
    mcp: unknown
    auth: {bearer: "${FIRMTAPE_GEO_KEY}"}
    # Paths in the reply of `usage`.
    assumed: {used: used, limit: limit}
    limits:
      # A Team account has 100,000.
      month: {max: 20000, per: month, sync: {operation: usage, used: "${assumed.used}", max: "${assumed.limit}"}}
    # Malformed calls are free. Their statuses are assumed.
    free: [400, 422]
    errors:
      - {status: 200, field: error, code: invalid_input}
    operations:
      usage: {description: What the account has used this month, get: /v1/usage, cost: 0, cache: never}
      query: {description: Geo's REST API, get: unknown}
