# From https://docs.mrmarket.fyi/limits. Nothing here was tried against the live service.
providers:
  mrmarket:
    description: Mr. Market's company financials, estimates, filings and earnings calls
    # No default: a like-named service exists, and a guess could send it your token.
    mcp: ${MRMARKET_URL:?set it to the URL of Mr. Market's MCP server, which is not published}

    # Mr. Market has not published these names. Each is a guess, which your ration.yaml can correct.
    assumed:
      # Tools
      calendar_tool: get_earnings_calendar
      full_text_tool: search_filing_text
      filings_tool: list_filings
      filing_tool: read_filing
      transcripts_tool: search_transcripts
      transcript_tool: read_transcript
      # Arguments
      company: ticker
      companies: tickers
      periods: periods
      from: from
      to: to
      page_size: limit
      cursor: cursor
      document: id
      # Paths in a result
      rows: data
      next_cursor: nextCursor
      text: text
      next_window: page.nextOffset
      # Fields of a row
      row_company: ticker
      row_date: date
      row_document: id
      # Paths in the result of `about`
      day_left: allowance.calls.remaining
      estimates_left: allowance.estimates.remaining
      members_left: allowance.sharedEstimates.remaining

    safe: true
    # The server stops a call after 100 s. The rest lets its reply arrive.
    timeout: 105s
    cache: 5m
    # A trimmed page lowers nextOffset, so offsets are followed and never counted.
    pages: {items: "${assumed.rows}", next: page.nextOffset, param: offset}

    limits:
      minute: {max: 20, per: minute}
      day:
        max: 300
        per: day
        sync: {operation: about, left: "${assumed.day_left}"}
      estimates:
        max: 4
        per: day
        only: [get_analyst_estimates]
        across: accounts
        code: daily_allowance_used
        sync: {operation: about, left: "${assumed.estimates_left}"}
      members:
        max: 8
        per: day
        only: [get_analyst_estimates]
        across: accounts
        shared: true
        code: daily_allowance_used
        sync: {operation: about, left: "${assumed.members_left}"}

    errors:
      # It lasts a few minutes, so the usual quick retries would only spend calls.
      - {body: service_unavailable, code: service_unavailable, pause: 2m}

    operations:
      about: {cache: never, pages: null}
      search_companies: {cache: day}
      get_financials:
        cache: day
        split: {arg: "${assumed.periods}", at_most: 12}
      compare_companies: &comparison
        cache: day
        split: {arg: "${assumed.companies}", max: 4}
      get_growth_quality: *comparison
      get_market_data: {}
      get_analyst_estimates: {cache: day}

      # Features whose tools have no published name.
      earnings_calendar:
        tool: ${assumed.calendar_tool}
        split:
          from: ${assumed.from}
          to: ${assumed.to}
          days: 63
          wider: {with: "${assumed.company}", days: 400}
          earliest: today-120
          latest: today+400
      full_text_search:
        tool: ${assumed.full_text_tool}
        split:
          - {from: "${assumed.from}", to: "${assumed.to}", earliest: 2001-01-01}
          - {arg: "${assumed.page_size}", at_most: 100}
      filings:
        tool: ${assumed.filings_tool}
        pages: &cursor {items: "${assumed.rows}", next: "${assumed.next_cursor}", param: "${assumed.cursor}"}
      filing:
        tool: ${assumed.filing_tool}
        pages: &windows {text: "${assumed.text}", next: "${assumed.next_window}", param: offset}
      transcripts:
        tool: ${assumed.transcripts_tool}
        pages: *cursor
      transcript:
        tool: ${assumed.transcript_tool}
        pages: *windows
