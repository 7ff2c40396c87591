# What is published and what is assumed: docs/firmtape.md.
providers:
  firmtape_orders:
    description: FirmTape's Orders, POSITIONS and Orders MCP server, on one budget
    url: https://firmtape.com
    mcp: unknown
    auth: {bearer: "${FIRMTAPE_ORDERS_KEY}"}
    limits:
      # A Team account has 100,000, which the headers of its first reply say.
      day: {max: 20000, per: day, zone: America/New_York, learn: true}
    errors:
      - {status: 200, field: error, code: invalid_input}
    operations:
      orders: {description: The Orders API, get: unknown}
      positions: {description: The POSITIONS API, get: unknown}
