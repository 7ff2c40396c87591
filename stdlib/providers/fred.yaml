# Nothing here was tried against the live service.
providers:
  fred:
    description: Economic series from the St. Louis Fed's FRED
    url: https://api.stlouisfed.org/fred
    auth: {query: api_key, value: "${FRED_API_KEY:?set it to your key for FRED's API}"}
    defaults: {file_type: json}
    limits:
      # The kind of window is not known. A rolling one is safe under either.
      minute: {max: 120, within: 1m}
    errors:
      - {status: 400, body: api_key, code: unauthorized, advice: check FRED_API_KEY}
      - {status: 423, code: forbidden}
      # A block may follow a refusal, so a whole window passes before the next call.
      - {status: 429, code: rate_limited, pause: 1m, doubles: true}
    operations:
      series:
        description: The title, units and frequency of a series_id
        get: /series
        arguments: &series
          series_id: {description: Such as GDP or UNRATE, required: true}
        format: json
        pages: {items: seriess}
      observations:
        description: The dates and values of a series_id; a value is text, and "." is a missing one
        get: /series/observations
        arguments:
          <<: *series
          observation_start: The first day, as YYYY-MM-DD
          observation_end: The last day
          units: "lin for levels, chg for changes, pch for changes in percent, pc1 for those on a year before"
          frequency: "A lower one to aggregate to, such as m, q or a"
          aggregation_method: "avg, sum or eop"
          sort_order: asc or desc
          limit: Rows on a page
        format: json
        pages: {items: observations, offset: offset, total: count}
        split: {arg: limit, at_most: 100000}
      search:
        description: The series that match a search_text
        get: /series/search
        arguments:
          search_text: {description: Words to look for, required: true}
          order_by: Such as search_rank or popularity
          sort_order: asc or desc
          limit: Rows on a page
        format: json
        # `count` can be larger, but an offset past 5,000 is refused.
        pages: {items: seriess, offset: offset, total: count, cap: 5000}
