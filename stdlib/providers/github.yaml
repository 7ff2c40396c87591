# Nothing here was tried against the live service.
providers:
  github:
    description: GitHub's REST API
    url: https://api.github.com
    auth: {bearer: "${GITHUB_TOKEN:-}"}
    headers:
      Accept: application/vnd.github+json
      X-GitHub-Api-Version: "2022-11-28"
    reset_unit: epoch
    # Only with a token. Without one, the count in the reply's headers takes the refund back.
    free: [304]

    limits:
      # These start at what GitHub allows without a token. The first reply says what yours allows.
      hour:
        max: 60
        within: 1h
        learn: true
        sync: {operation: rate_limit, left: resources.core.remaining, max: resources.core.limit}
      search:
        max: 10
        within: 1m
        only: [search_repositories, search_issues]
        learn: true
        sync: {operation: rate_limit, left: resources.search.remaining, max: resources.search.limit}
      code_search: {max: 10, within: 1m, only: [search_code], learn: true}
      # The secondary limits, which no header reports.
      at_once: {concurrent: 100}
      points: {max: 900, within: 1m, counts_all: true}
      content_minute: {max: 80, within: 1m, only: &creating [create_issue, create_comment]}
      content_hour: {max: 500, within: 1h, only: *creating}

    errors:
      # A refusal is a 403 or a 429, and any other 403 is a lack of permission. A wait that the headers
      # state goes before `pause`.
      - &refusal {status: 429, code: rate_limited, pause: 1m, doubles: true}
      - {<<: *refusal, status: 403, header: retry-after}
      - {<<: *refusal, status: 403, header: x-ratelimit-remaining, equals: "0"}
      - {<<: *refusal, status: 403, body: secondary rate limit}
      - {field: incomplete_results, code: timeout, advice: "GitHub cut the search short, so narrow it"}

    operations:
      rate_limit:
        description: What is left of each primary limit
        get: /rate_limit
        cost: {hour: 0}
        cache: never
      user:
        description: A user's or an organisation's profile
        get: "/users/{username}"
      repository:
        description: A repository's description and counts
        get: "/repos/{owner}/{repo}"
      issues:
        <<: &list {pages: {link: true}, defaults: {per_page: 100}}
        description: A repository's issues and pull requests
        get: "/repos/{owner}/{repo}/issues"
        arguments:
          state: open, closed or all
          labels: Names, with commas between them
          since: Only those updated after this time
          sort: created, updated or comments
          direction: asc or desc
      commits:
        <<: *list
        description: A repository's commits
        get: "/repos/{owner}/{repo}/commits"
        arguments:
          sha: The branch or commit to start from
          path: Only those that touch this file
          author: A login or an email address
          since: Only those after this time
          until: Only those before this time
      releases:
        <<: *list
        description: A repository's releases
        get: "/repos/{owner}/{repo}/releases"
      search_repositories: &search
        description: The repositories that match q
        get: /search/repositories
        arguments:
          q: {description: "Words and qualifiers, such as language:c", required: true}
          sort: What to order by, in place of the best match
          order: asc or desc
        cost: {hour: 0}
        defaults: {per_page: 100}
        # The results can change between pages, which repeats a row.
        pages: &results {items: items, link: true, total: total_count, cap: 1000, key: id}
      search_issues:
        <<: *search
        description: The issues and pull requests that match q
        get: /search/issues
      search_code:
        <<: *search
        description: The files that match q
        get: /search/code
        pages: {<<: *results, key: url}
      create_issue:
        description: Opens an issue with a title and a body
        post: "/repos/{owner}/{repo}/issues"
        arguments: {title: {required: true}, body: Markdown, labels: A list of names}
        cost: {points: 5}
      create_comment:
        description: Adds a comment with a body to an issue or a pull request
        post: "/repos/{owner}/{repo}/issues/{number}/comments"
        arguments: {body: {description: Markdown, required: true}}
        cost: {points: 5}
