# What is published and what is assumed: docs/firmtape.md.
providers:
  firmtape_live:
    description: FirmTape's live levels
    url: https://firmtape.com
    auth: {bearer: "${FIRMTAPE_LIVE_KEY}"}
    # The arguments of `history`.
    assumed: {from: from, to: to}
    limits:
      # Whether the minute is the clock's is not published. A rolling one fits both readings.
      minute: {max: 120, within: 1m, learn: true}
      machines: {max: 3, within: 1h, distinct: "@machine"}
    free: [304]
    errors:
      - {status: 200, field: error, code: invalid_input}
      - {status: 200, field: levels.*.error, code: invalid_input}
    operations:
      levels:
        description: The current levels of the symbols in sym
        get: /api/v1/levels
        arguments: {sym: {description: "A list, or text such as NQ,GLD", required: true}}
        format: json
      history:
        description: Levels of the last 90 days
        get: unknown
        format: json
        split:
          from: ${assumed.from}
          to: ${assumed.to}
          earliest: today-90
          zone: America/New_York
          advice: older history needs the DATASET licence (firmtape_dataset)
