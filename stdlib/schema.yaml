# The JSON Schema of ration.yaml, which `ration init` writes out for editors. `ration check` has the last word.
# tests/e2e/schema_spec.lua fails where the keys or choices here differ from those that runtime/ reads.
#
# A file may change only a part of a provider or calendar, so those require no key. Null removes a key, and any
# single value may be a ${VARIABLE}.
$schema: http://json-schema.org/draft-07/schema#
title: ration.yaml

x-kinds:
  - &variable {type: [string, "null"], pattern: '\$\{'}
  - &text {type: [string, number, boolean, "null"]}
  - &texts {type: [array, string, number, boolean, "null"], items: {type: [string, number, boolean]}}
  - &integer {type: [integer, string, "null"], pattern: '^[-+]?[0-9_]+$|\$\{'}
  - &count {<<: *integer, minimum: 0}
  - &positive {<<: *integer, minimum: 1}
  - &status {<<: *integer, minimum: 100, maximum: 599}
  - &boolean {type: [boolean, string, "null"], pattern: '^([Tt]rue|[Ff]alse|[Yy]es|[Nn]o|[Oo]n|[Oo]ff)$|\$\{'}
  - &duration {type: [string, number, "null"], pattern: '^([0-9.]+ *[A-Za-z]* *)+$|\$\{', exclusiveMinimum: 0}
  - &size {type: [string, number, "null"], pattern: '^[0-9.]+ *([KkMmGg][Ii]?)?[Bb]?$|\$\{', minimum: 1}
  - &url {type: [string, "null"], pattern: '^[Hh][Tt][Tt][Pp][Ss]?://|^unknown$|\$\{'}
  - &path {type: [string, "null"], pattern: '^/|^unknown$|\$\{'}
  - &zone {<<: *text, description: "A time zone, such as America/New_York, UTC or +02:00."}
  - &mapping {type: [object, "null"]}
  - &closed {<<: *mapping, additionalProperties: false}
  - &by_limit {<<: *mapping, additionalProperties: *count}
  - &headers {<<: *mapping, additionalProperties: *text, description: Headers that go with each call.}
  - &defaults {<<: *mapping, description: Arguments that a call need not give.}
  - &script {<<: *text, description: "A Lua file, relative to this one."}

<<: *closed
patternProperties:
  ^(x-|\.): {description: Holds anchors.}
properties:
  providers: {<<: *mapping, additionalProperties: {$ref: "#/definitions/provider"}, description: APIs by name.}
  jobs: {<<: *mapping, additionalProperties: {$ref: "#/definitions/job"}, description: Workflows that run on a schedule.}
  tools: {<<: *mapping, additionalProperties: {$ref: "#/definitions/tool"}, description: Workflows that `ration mcp` offers.}
  calendars: {<<: *mapping, additionalProperties: {$ref: "#/definitions/calendar"}, description: Trading calendars by name.}
  project: {<<: *text, description: The name under which the store keeps this project's jobs and state.}
  scheduler:
    <<: *closed
    properties:
      concurrency: {<<: *positive, description: How many jobs may run at once.}
      drain: {<<: *duration, description: How long runs may go on once the scheduler is told to stop.}
  keep:
    <<: *closed
    description: What pruning leaves in the store.
    properties:
      cache: {<<: *duration, description: How long a reply stays after it has gone stale.}
      runs: {<<: *duration, description: How long a run stays after it has finished.}
      size: {<<: *size, description: The most that the two may take together.}

definitions:
  provider:
    <<: *closed
    properties:
      description: {<<: *text, description: Shown by `ration providers`.}
      url: {<<: *url, description: The base of each path.}
      mcp: {<<: *url, description: The address of its MCP server.}
      hosts: {<<: *mapping, additionalProperties: *url, description: "More bases, which share the limits and the credential."}
      auth: {$ref: "#/definitions/auth"}
      headers: *headers
      defaults: *defaults
      account: {<<: *text, description: A second key with its own quota is a second account.}
      cache: {$ref: "#/definitions/cache"}
      pages: {$ref: "#/definitions/pages"}
      assumed: {<<: *mapping, additionalProperties: *text, description: "Guessed names, which other keys use as ${assumed.NAME}."}
      timeout: {<<: *duration, description: For each attempt.}
      safe: {<<: *boolean, description: Whether its MCP tools are harmless to send twice.}
      ca_file: {<<: *text, description: "Certificates to trust, relative to this file."}
      proxy: {<<: *text, description: A proxy's URL.}
      max_reply_size: {<<: *size, description: Also holds after decompression.}
      reset_unit: {anyOf: [enum: [auto, seconds, epoch, epoch_ms], *variable], description: The unit of a reset header.}
      free: {anyOf: [*status, {type: array, items: *status}], description: Statuses that the provider does not count.}
      retry:
        <<: *closed
        properties:
          tries: {<<: *positive, maximum: 100, description: Attempts in all.}
          base: {<<: *duration, description: The first wait between them.}
      limits: {<<: *mapping, additionalProperties: {$ref: "#/definitions/limit"}, description: What the provider allows.}
      errors: {type: [array, "null"], items: {$ref: "#/definitions/error_rule"}, description: Tried in order.}
      operations: {<<: *mapping, additionalProperties: {$ref: "#/definitions/operation"}, description: What it offers.}
      remote_jobs:
        <<: *mapping
        additionalProperties: {$ref: "#/definitions/remote_job"}
        description: Work that outlasts its request.

  auth:
    description: How to sign in.
    anyOf:
      - const: oauth
      - <<: *closed
        properties:
          bearer: {<<: *text, description: "The key, sent as a bearer token."}
          header: {<<: *text, description: The header that carries `value`.}
          query: {<<: *text, description: The query parameter that carries `value`.}
          value: {<<: *text, description: "The key, for `header` or `query`."}
          basic:
            description: USER:PASSWORD, or the two apart.
            anyOf: [*text, {<<: *closed, properties: {user: *text, password: *text}}]
          oauth:
            <<: *closed
            properties:
              client_id: {<<: *text, description: A client that you have registered.}
              client_secret: {<<: *text, description: That client's secret.}
              client_metadata_url: {<<: *url, description: A client ID metadata document that you host.}
              callback_port: {<<: *positive, maximum: 65535, description: For a client whose redirect URI is fixed.}
              scopes: {<<: *texts, description: The scopes to ask for.}
              issuer: {<<: *url, description: "The authorization server, if the provider names none or several."}

  cache:
    description: "How long replies keep: a duration, the name of a limit, forever, never or http."
    anyOf:
      - *text
      - <<: *closed
        properties:
          keep: {<<: *text, description: For a call about a day that is over.}
          if_past: {<<: *texts, description: The arguments that hold the date.}
          zone: *zone
          otherwise: {<<: *text, description: For any other call.}

  limit:
    <<: *closed
    properties:
      max: {<<: *positive, description: The calls that a `per` or `within` window allows.}
      per: {<<: *text, description: "A clock window: second, minute, hour, day, week, month or a duration."}
      within: {<<: *text, description: "A rolling window, such as 15m."}
      credits: {anyOf: [*count, const: unknown], description: "A balance, which never resets."}
      concurrent: {<<: *positive, description: The calls that may be in flight at once.}
      zone: *zone
      distinct: {<<: *text, description: 'Counts distinct values of this argument, or of "@machine".'}
      only: {<<: *texts, description: The operations that it covers.}
      across: {anyOf: [enum: [accounts], *variable], description: One counter for all accounts.}
      shared: {<<: *boolean, description: Strangers spend it too.}
      counts_all: {<<: *boolean, description: It also counts the replies that are `free`.}
      learn: {<<: *boolean, description: The reply's rate-limit headers replace `max` and correct the count.}
      code:
        description: What a call fails with when this limit stops it.
        anyOf: [enum: [rate_limited, source_rate_limited, daily_allowance_used, out_of_credits, budget_exceeded], *variable]
      sync:
        <<: *closed
        description: Where `ration quota --sync` reads the count.
        properties:
          operation: {<<: *text, description: The operation to call.}
          arguments: {<<: *mapping, description: Its arguments.}
          left: {<<: *text, description: The path of what is left.}
          used: {<<: *text, description: The path of what is used.}
          max: {<<: *text, description: The path of the limit's size.}

  error_rule:
    <<: *closed
    required: [code]
    properties:
      status: {<<: *status, description: The reply has this status.}
      body: {<<: *text, description: The body contains this text.}
      field: {<<: *text, description: This dotted path holds a value.}
      header: {<<: *text, description: This header is present.}
      equals: {<<: *text, description: That field or header has this text.}
      advice: {<<: *text, description: What to do next. It ends the error's message.}
      pause: {<<: *duration, description: How long to stay away when the reply does not say.}
      doubles: {<<: *boolean, description: The pause doubles with each further attempt.}
      limit: {<<: *text, description: The limit that the refusal is about.}
      code:
        description: The error to raise.
        anyOf:
          - enum: [rate_limited, source_rate_limited, daily_allowance_used, out_of_credits, budget_exceeded,
                   service_unavailable, source_unavailable, timeout, invalid_input, ambiguous, not_found, not_saved,
                   unauthorized, access_revoked, forbidden, result_too_large, bad_response, outcome_unknown]
          - *variable

  operation:
    <<: *closed
    properties:
      get: &method {<<: *path, description: "The path, such as /v1/quote/{symbol}."}
      post: *method
      put: *method
      patch: *method
      delete: *method
      head: *method
      tool: {<<: *text, description: "The MCP tool, if its name is not the operation's."}
      description: {<<: *text, description: Shown by `ration providers`.}
      arguments:
        <<: *mapping
        description: What each argument means, for `help` and completion.
        additionalProperties:
          anyOf:
            - *text
            - <<: *closed
              properties:
                description: {<<: *text, description: What it means.}
                required: {<<: *boolean, description: Whether the provider needs it.}
      host: {<<: *text, description: A name from `hosts`.}
      headers: *headers
      defaults: *defaults
      cost: {anyOf: [*count, *by_limit], description: "What a call takes from every limit, or from those named."}
      needs: {<<: *by_limit, description: "What must be left of a balance, though the call does not spend it."}
      refund: {anyOf: [enum: [failure], *variable], description: A call that fails gets its credits back.}
      safe: {<<: *boolean, description: Whether it is harmless to send twice.}
      format: {anyOf: [enum: [auto, json, text], *variable], description: How to read the reply.}
      cache: {$ref: "#/definitions/cache"}
      timeout: {<<: *duration, description: For each attempt.}
      pages: {$ref: "#/definitions/pages"}
      split:
        description: The most that one call takes.
        anyOf: [$ref: "#/definitions/bound", {type: array, items: {$ref: "#/definitions/bound"}}]

  pages:
    <<: *closed
    description: How to follow pages.
    properties:
      items: {<<: *text, description: The dotted path of the rows.}
      text: {<<: *text, description: "The path of a window of text, in place of `items`."}
      next: {<<: *text, description: "The path of a cursor or, without `param`, of the next URL."}
      param: {<<: *text, description: The argument that the cursor goes back in.}
      link: {<<: *boolean, description: Follows the Link header.}
      offset: {<<: *text, description: The argument that counts rows.}
      page: {<<: *text, description: The argument that counts pages.}
      first: {<<: *count, maximum: 1, description: The first offset or page number.}
      total: {<<: *text, description: The path of the number of rows in all.}
      more: {<<: *text, description: The path of a flag that is true while pages remain.}
      key: {<<: *text, description: "The path, within a row, of its identity."}
      cap: {<<: *positive, description: The most rows that the provider gives for one query.}
      ignore: {<<: *texts, description: Paths and headers that only look like a sign of more pages.}
      reject:
        description: Pages that must not be taken for part of the result.
        type: array
        items:
          <<: *closed
          required: [when]
          properties:
            when: {<<: *mapping, description: 'Paths, each with the values that match there; "*" is any value.'}
            advice: {<<: *text, description: Ends the error.}

  bound:
    anyOf:
      - <<: *closed
        properties:
          arg: {<<: *text, description: The argument that is bounded.}
          max: {<<: *positive, description: The most items of a list.}
          at_most: {<<: *positive, description: The largest number.}
          one_of: {<<: *texts, description: The values that it takes.}
          same: &same {<<: *texts, description: The paths that must have one value in all parts.}
          header_lines: &header_lines {<<: *count, description: The lines of header that each part of a text starts with.}
          whole: &whole {<<: *boolean, description: "The parts would not add up, so a call over the bound is refused."}
      - <<: *closed
        properties:
          from: {<<: *text, description: The argument that holds the first date.}
          to: {<<: *text, description: The argument that holds the last date.}
          days: {<<: *positive, description: The longest span.}
          earliest: &edge {<<: *text, description: "A date, today, today-120 or today+400."}
          latest: *edge
          default_from: {<<: *text, description: "What the provider takes an omitted `from` for: a date, today or today-30."}
          default_to: {<<: *text, description: "What the provider takes an omitted `to` for: a date, today or from+6."}
          min_days: {<<: *positive, description: The shortest span of a part.}
          same: *same
          header_lines: *header_lines
          advice: {<<: *text, description: Ends the error for a date before `earliest`.}
          zone: *zone
          order: {anyOf: [enum: [oldest, newest], *variable], description: The part to fetch first.}
          whole: *whole
          wider:
            <<: *closed
            description: The span when the argument `with` is given.
            properties: {with: *text, days: *positive}

  remote_job:
    <<: *closed
    properties:
      start: {<<: *texts, description: The operations that start it.}
      id: {<<: *text, description: The path of its id in their replies.}
      poll: {<<: *texts, description: The operations that ask how it stands.}
      argument: {<<: *text, description: The argument in which they take the id.}
      state: {<<: *text, description: The path of its state.}
      done: {<<: *texts, description: The states of success.}
      failed: {<<: *texts, description: The states of failure.}
      at_most: {<<: *duration, description: The longest that it keeps its place.}

  job:
    <<: *closed
    required: [script]
    properties:
      script: *script
      params: {<<: *mapping, description: The script's ration.params.}
      cron: {<<: *text, description: 'When it is due, such as "15 16 * * mon-fri".'}
      every: {<<: *duration, description: The time from one run to the next.}
      at: {<<: *text, description: "A time of the calendar's session, such as close+15m."}
      after: {<<: *texts, description: The jobs that it follows.}
      zone: *zone
      calendar: {<<: *text, description: "It is due only on this calendar's trading days, such as nyse."}
      overlap: {anyOf: [enum: [skip, queue], *variable], description: What to do if the last run is still going.}
      catch_up: {anyOf: [enum: [latest, none, all], *variable], description: Which missed times to make up.}
      timeout: {<<: *duration, description: The longest that a run may take.}
      memory: {<<: *size, description: The most memory that a run may take.}
      wait: {<<: *duration, description: The longest that a call waits for a limit to open.}
      retries: {<<: *count, description: More tries for a run that fails.}
      retry_delay: {<<: *duration, description: The first wait between tries.}
      reserve: {<<: *by_limit, description: "Calls to hold back for it, as PROVIDER.LIMIT: N."}
      output: {<<: *text, description: "The file for its result. It may hold {date}, {time}, {job} and {run}."}
      on_failure:
        <<: *closed
        properties:
          webhook: {<<: *url, description: Gets a POST about the failure.}
          script: *script

  tool:
    <<: *closed
    required: [script, description]
    properties:
      script: *script
      description: {<<: *text, description: What an assistant is told of it.}
      params:
        <<: *mapping
        description: The parameters that a caller may give.
        additionalProperties: {anyOf: [&type {enum: [string, number, integer, boolean, list]}, $ref: "#/definitions/parameter"]}
      fixed: {<<: *mapping, description: Parameters that a caller cannot change.}
      timeout: {<<: *duration, description: The longest that a run may take.}
      wait: {<<: *duration, description: The longest that a call waits for a limit to open.}
      memory: {<<: *size, description: The most memory that a run may take.}
      max_calls: {<<: *count, description: The most counted requests that a run may send.}
      read_only: {<<: *boolean, description: Tells clients that it changes nothing.}

  parameter:
    <<: *closed
    properties:
      type: {anyOf: [*type, *variable], description: "By default, that of `default`, or else string."}
      items: {anyOf: [enum: [string, number, integer, boolean], *variable], description: The type of a list's items.}
      description: {<<: *text, description: What an assistant is told of it.}
      default: {<<: *texts, description: Its value when it is not given.}
      required: {<<: *boolean, description: Whether it must be given.}
      choices: {<<: *texts, description: The values that it may have.}
      pattern: {<<: *text, description: A regular expression that a string must match.}
      min: &extent {<<: *text, description: "Bounds a number, the length of a string, or the count of a list."}
      max: *extent

  calendar:
    <<: *closed
    properties:
      zone: *zone
      from: {<<: *positive, description: The first year that it covers.}
      to: {<<: *positive, description: The last year that it covers.}
      open: {<<: *text, description: 'The usual local time of opening, such as "09:30".'}
      close: {<<: *text, description: 'The usual local time of closing, such as "16:00".'}
      weekdays: {<<: *texts, description: "The days on which it trades, such as [mon, tue]."}
      holidays:
        <<: *mapping
        description: By name, each a date, a list of dates or a rule.
        additionalProperties:
          anyOf:
            - *texts
            - <<: *closed
              properties: &day_rule
                day: {<<: *text, description: "Each year's July 4, last Monday of May or Easter."}
                dates: {<<: *texts, description: One date or a list.}
                offset: {<<: *integer, description: Days after `day`; negative for before.}
                if_saturday: &move {<<: *integer, description: Days to move by when it falls there.}
                if_sunday: *move
                from: {<<: *positive, description: The first year of `day`.}
                to: {<<: *positive, description: The last year of `day`.}
                only: {<<: *texts, description: The weekdays on which `day` applies.}
                except: {<<: *texts, description: Dates on which `day` does not apply.}
      early_closes: &short_days
        <<: *mapping
        description: By name, each a rule with a time.
        additionalProperties:
          <<: *closed
          properties: {<<: *day_rule, at: {<<: *text, description: 'The local time, such as "13:00".'}}
      late_opens: *short_days
