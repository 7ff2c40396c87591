# What is published and what is assumed: docs/firmtape.md.
x-finished-day: &finished_day {keep: forever, if_past: day, zone: America/New_York, otherwise: 1m}
x-finished-range: &finished_range {keep: forever, if_past: [from, to], zone: America/New_York, otherwise: 1m}

providers:
  firmtape:
    description: FirmTape's free SPX gamma levels and single sessions
    url: https://firmtape.com
    mcp: https://mcp.firmtape.com/mcp
    cache: 1m
    # FirmTape counts these for each address, so a second account gains nothing.
    limits:
      profile_hour: {max: 50, within: 1h, distinct: day, only: [get_gex_profile], across: accounts}
      profile_day: {max: 150, within: 24h, distinct: day, only: [get_gex_profile], across: accounts}
      # Assumed, both. No number is published, and one client was blocked after about 33 days, eight at a time.
      archive_days: {max: 20, within: 1h, distinct: day, only: [session, snapshot], across: accounts}
      archive_turn: {concurrent: 1, only: [session, snapshot], across: accounts}
    errors:
      # The block has spread to the MCP server too, so everything stops. Its length is assumed.
      - status: 403
        code: forbidden
        pause: 24h
        advice: FirmTape blocks bulk copies of its archive; those need the DATASET licence (firmtape_dataset)
      # Assumed wording: get_gex_profile's refusal is only known to say when the window rolls.
      - {status: 200, field: message, body: distinct, code: rate_limited, limit: profile_hour}
      - {status: 200, field: message, body: window rolls, code: rate_limited, limit: profile_hour}
      - {status: 200, field: error, code: invalid_input}
    operations:
      days:
        description: The index of sessions
        get: /api/days
        format: json
      session:
        description: A session's closing summary
        get: "/api/session/{day}"
        format: json
        cache: *finished_day
      snapshot:
        description: One whole session, minute by minute. Not for bulk copies, which the terms forbid
        get: "/snapshots/{day}.json"
        format: json
        cache: *finished_day

      list_sessions: {safe: true}
      get_coverage: {safe: true}
      get_session: {safe: true, cache: *finished_day}
      get_levels: {safe: true, cache: *finished_day}
      get_level_history:
        safe: true
        cache: *finished_range
        pages:
          items: sessions
          # For a future, sessions with no measured basis are left out. With fewer than two, all prices are SPX's.
          reject:
            - when: {symbol: SPX, requested_symbol: [ES, MES], sessions: "*"}
              advice: FirmTape answered in SPX prices, since fewer than two of the sessions have a measured basis
            - when: {no_basis: "*"}
              advice: FirmTape left out the sessions that have no measured basis; a plain call lists them
        split:
          # A call takes 40 sessions, and eight weeks hold no more. Two weeks hold enough for a basis.
          - from: from
            to: to
            days: 56
            min_days: 14
            default_to: today
            zone: America/New_York
            order: newest
            same: symbol
          - {arg: days, at_most: 40}
      get_gex_profile: {safe: true, cache: *finished_day}
      get_events:
        safe: true
        cache: *finished_range
        pages: {items: events}
        split: {from: from, to: to, days: 31, default_from: today, default_to: from+6, zone: America/New_York}
      get_market_moving_minutes: {safe: true, cache: *finished_day}
      screen_sessions:
        safe: true
        # FirmTape drops a filter with any other value, and reports no error.
        split:
          - {arg: regime, one_of: [pos, neg]}
          - {arg: open, one_of: [pos, neg]}
          - {arg: dir, one_of: [up, down]}
          - {arg: cross, one_of: [0, 1, 2]}
          - {arg: dow, one_of: [mon, tue, wed, thu, fri]}
          - {arg: move, one_of: [lt05, gt05, gt1, gt2]}
          - {arg: gpct, one_of: [lt20, 20-50, 50-80, gt80]}
          - {arg: iv, one_of: [lt10, 10-15, 15-20, gt20]}
          - {arg: sort, one_of: [newest, oldest, move, gpct]}
          - arg: event
            one_of: [fomc, cpi, nfp, pce, ppi, gdp, retail, jolts, ism, claims, auctions, fed, opex, vix, umich,
                     confidence, eia, halts, housing, refunding, rebalances, none]
      # Its answer for a finished day changes as the archive grows.
      similar_days: {safe: true}
      get_symbol_gamma: {safe: true, cache: never}
      get_watched_sites: {safe: true}
      search: {safe: true}
      fetch: {safe: true}
