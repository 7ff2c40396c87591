providers:
  edgar:
    description: SEC EDGAR filings, XBRL facts and full-text search
    url: https://data.sec.gov
    hosts:
      www: https://www.sec.gov
      search: https://efts.sec.gov
    headers:
      User-Agent: ${EDGAR_USER_AGENT:?the SEC wants your name and email, as in "Your Name you@example.com"}
    limits:
      # The SEC allows 10 a second over all its hosts, but has blocked clients that came close.
      second: {max: 8, within: 1s}
    errors:
      # This page can carry the threshold's wording too, so it is looked for first.
      - status: 403
        body: Undeclared Automated Tool
        code: forbidden
        advice: the SEC does not accept your User-Agent; set EDGAR_USER_AGENT to your name and email
      # Neither refusal says how long to wait, and a request during the block prolongs it.
      - {status: 403, body: Request Rate Threshold Exceeded, code: rate_limited, pause: 10m}
      - {status: 429, code: rate_limited, pause: 10m}
    operations:
      tickers:
        description: Every ticker with its CIK and company name
        host: www
        get: /files/company_tickers.json
        format: json
      exchanges:
        description: Every ticker with its CIK, company name and exchange
        host: www
        get: /files/company_tickers_exchange.json
        format: json
      submissions:
        description: A company's profile and its recent filings
        get: "/submissions/CIK{cik:010}.json"
        arguments: &company {cik: "The company's number at the SEC, which `tickers` lists"}
        format: json
      older_submissions:
        description: A page of older filings, by the name that submissions gives in filings.files
        get: "/submissions/{name}"
        format: json
      facts:
        description: Every XBRL fact that a company has reported
        get: "/api/xbrl/companyfacts/CIK{cik:010}.json"
        arguments: *company
        format: json
      concept:
        description: A company's facts under one tag
        get: "/api/xbrl/companyconcept/CIK{cik:010}/{taxonomy}/{tag}.json"
        arguments: {<<: *company, tag: Such as NetIncomeLoss or Assets}
        defaults: {taxonomy: us-gaap}
        format: json
      frames:
        description: One tag across all companies, for a period such as CY2019, CY2019Q1 or CY2019Q1I
        get: "/api/xbrl/frames/{taxonomy}/{tag}/{unit}/{period}.json"
        defaults: {taxonomy: us-gaap, unit: USD}
        format: json
      filing_index:
        description: The files of a filing; accession is its number without dashes
        host: www
        get: "/Archives/edgar/data/{cik}/{accession}/index.json"
        format: json
      document:
        description: One file of a filing, as text; accession is its number without dashes
        host: www
        get: "/Archives/edgar/data/{cik}/{accession}/{+file}"
        format: text
      search:
        description: Full-text search of filings since 2001
        host: search
        get: /LATEST/search-index
        arguments:
          q: Words, or a phrase in double quotes
          forms: Such as 10-K,8-K
          ciks: Companies by their numbers, of ten digits each
          entityName: A company by its name
          dateRange: custom, for startdt and enddt to count
          startdt: The first day of filing, as YYYY-MM-DD
          enddt: The last day of filing
        pages: {items: hits.hits, offset: from, total: hits.total.value, cap: 10000, key: _id}
        split: {from: startdt, to: enddt, earliest: 2001-01-01}
        format: json
