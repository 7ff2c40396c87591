# What is published and what is assumed: docs/firmtape.md.
providers:
  firmtape_lab:
    description: FirmTape's LAB backtests, paid in credits
    url: https://firmtape.com
    auth: {bearer: "${FIRMTAPE_LAB_KEY}"}
    assumed: {job_id: id, job_state: status, id_argument: id}
    limits:
      # Without `only`, so that an operation which you add spends a credit unless you say otherwise.
      credits: {credits: unknown}
      ideas: {concurrent: 1, only: [develop, backtest, optimize, options]}
    errors:
      - {status: 200, field: error, code: invalid_input}
    remote_jobs:
      idea:
        start: [develop, backtest, optimize, options]
        poll: status
        id: ${assumed.job_id}
        argument: ${assumed.id_argument}
        state: ${assumed.job_state}
        # These three are assumed too.
        done: [done, finished, completed, succeeded, cancelled]
        failed: [failed, error]
        at_most: 1h
    operations:
      develop:
        description: Develops an idea. Free, while a credit is left
        post: unknown
        cost: {credits: 0}
        needs: {credits: 1}
      backtest: {description: One backtest, post: unknown, cost: {credits: 1}, refund: failure}
      optimize: {description: One optimize pass, post: unknown, cost: {credits: 1}, refund: failure}
      options: {description: One OPTIONS run, post: unknown, cost: {credits: 10}, refund: failure}
      status: {description: How the job with this id stands, get: unknown, cost: 0, cache: never}
