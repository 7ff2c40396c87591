#include "db/migrations.h"

#include <stddef.h>

// Times are microseconds since 1970, in the provider's ledger time (see quota/timebase.h).
const char *const MIGRATIONS[] = {
    "CREATE TABLE providers ("
    "  id INTEGER PRIMARY KEY,"
    "  name TEXT NOT NULL,"
    "  url_digest TEXT NOT NULL," // a hash, because a URL may contain a secret
    "  shift BIGINT NOT NULL DEFAULT 0,"
    "  skew BIGINT NOT NULL DEFAULT 0,"
    "  anchor BIGINT NOT NULL DEFAULT 0,"
    "  seen BIGINT NOT NULL DEFAULT 0,"
    "  doubt BIGINT NOT NULL DEFAULT 0,"
    "  awaited BIGINT NOT NULL DEFAULT 0," // whether a process needs notifying when quota is released early
    "  UNIQUE (name, url_digest));"

    "CREATE TABLE counters ("
    "  provider BIGINT NOT NULL,"
    "  account TEXT NOT NULL," // empty for a limit across accounts
    "  name TEXT NOT NULL,"
    "  kind TEXT NOT NULL,"
    "  id INTEGER PRIMARY KEY,"
    "  used BIGINT NOT NULL DEFAULT 0," // credits spent, or the units in its rows of `holds`
    "  learned_max BIGINT NOT NULL DEFAULT -1,"
    "  remainder BIGINT NOT NULL DEFAULT 0,"
    "  remainder_until BIGINT NOT NULL DEFAULT 0,"
    "  remainder_heard BIGINT NOT NULL DEFAULT 0,"
    "  unreported BIGINT NOT NULL DEFAULT 0,"
    "  travelling BIGINT NOT NULL DEFAULT 0,"
    "  arrived_by BIGINT NOT NULL DEFAULT 0,"
    "  reserved_until BIGINT NOT NULL DEFAULT 0," // avoids a query of `reserves`
    "  UNIQUE (provider, account, name, kind));"

    "CREATE TABLE reserves ("
    "  project TEXT NOT NULL,"
    "  job TEXT NOT NULL,"
    "  due BIGINT NOT NULL,"
    "  counter BIGINT NOT NULL,"
    "  since BIGINT NOT NULL,"
    "  until BIGINT NOT NULL,"
    "  amount BIGINT NOT NULL,"
    "  spent BIGINT NOT NULL,"
    "  PRIMARY KEY (project, job, due, counter));"

    // Quota in use until `until`. A row with an empty `value` uses `amount` units. All the rows with the same
    // non-empty `value` use one unit together.
    "CREATE TABLE holds ("
    "  counter BIGINT NOT NULL,"
    "  until BIGINT NOT NULL,"
    "  value TEXT NOT NULL,"
    "  amount BIGINT NOT NULL,"
    "  PRIMARY KEY (counter, until, value)) WITHOUT ROWID;"
    "CREATE INDEX holds_by_value ON holds (counter, value, until) WHERE value <> '';"

    // The units of a concurrency limit that each peer has in flight.
    "CREATE TABLE flights ("
    "  counter BIGINT NOT NULL,"
    "  peer BIGINT NOT NULL,"
    "  amount BIGINT NOT NULL,"
    "  PRIMARY KEY (counter, peer)) WITHOUT ROWID;"

    "CREATE TABLE remote_jobs ("
    "  counter BIGINT NOT NULL,"
    "  id INTEGER PRIMARY KEY,"
    "  kind TEXT NOT NULL,"
    "  job TEXT NOT NULL,"    // the provider's job id; empty until a response supplies it
    "  peer BIGINT NOT NULL," // the peer whose start request is in flight, or 0
    "  amount BIGINT NOT NULL,"
    "  until BIGINT NOT NULL,"
    "  heard BIGINT NOT NULL);"
    "CREATE INDEX remote_jobs_by_counter ON remote_jobs (counter, until);"

    "CREATE TABLE bodies ("
    "  id INTEGER PRIMARY KEY,"
    "  fingerprint BIGINT NOT NULL," // 0 for a body that is not deduplicated
    "  bytes BLOB NOT NULL);"
    "CREATE INDEX bodies_by_fingerprint ON bodies (fingerprint) WHERE fingerprint <> 0;"

    "CREATE TABLE cache ("
    "  resource BIGINT NOT NULL,"
    "  variant BLOB NOT NULL,"
    "  fresh_until BIGINT NOT NULL,"
    "  status BIGINT NOT NULL,"
    "  is_json BIGINT NOT NULL,"
    "  url BLOB NOT NULL,"
    "  headers BLOB NOT NULL,"
    "  fetched_at BIGINT NOT NULL,"
    "  body BIGINT NOT NULL);"
    "CREATE UNIQUE INDEX cache_by_key ON cache (resource, variant);"

    // Fetch locks: `peer` is fetching this cache entry.
    "CREATE TABLE fetches ("
    "  resource BIGINT NOT NULL,"
    "  variant BLOB NOT NULL,"
    "  peer BIGINT NOT NULL,"
    "  until BIGINT NOT NULL,"
    "  PRIMARY KEY (resource, variant)) WITHOUT ROWID;"

    // See store/runs/runs.h. `sittings` counts executions. Text columns that do not apply are empty.
    "CREATE TABLE runs ("
    "  id INTEGER PRIMARY KEY,"
    "  folder TEXT NOT NULL,"
    "  script TEXT NOT NULL,"
    "  is_call BIGINT NOT NULL,"
    "  params BLOB NOT NULL,"
    "  options BLOB NOT NULL,"
    "  job TEXT NOT NULL,"
    "  scheduled_at BIGINT NOT NULL,"
    "  started_at BIGINT NOT NULL,"
    "  seed BIGINT NOT NULL,"
    "  state TEXT NOT NULL,"
    "  holder BIGINT NOT NULL," // the id of the peer that owns the run, or 0
    "  sittings BIGINT NOT NULL,"
    "  taken_at BIGINT NOT NULL,"
    "  ended_at BIGINT NOT NULL DEFAULT 0,"
    "  exit_status BIGINT NOT NULL DEFAULT 0,"
    "  error TEXT NOT NULL DEFAULT '',"
    "  reopens_at BIGINT NOT NULL DEFAULT 0,"
    "  keep_for BIGINT NOT NULL DEFAULT 0);"
    "CREATE INDEX runs_by_script ON runs (folder, script, id);"

    // Run attributes. A long value is in `bodies`.
    "CREATE TABLE notes ("
    "  run BIGINT NOT NULL,"
    "  name TEXT NOT NULL,"
    "  value BLOB NOT NULL,"
    "  body BIGINT NOT NULL,"
    "  PRIMARY KEY (run, name));"

    "CREATE TABLE state ("
    "  folder TEXT NOT NULL,"
    "  key BLOB NOT NULL," // this and the value are JSON
    "  value BLOB NOT NULL,"
    "  PRIMARY KEY (folder, key));"

    // See store/runs/jobs.h.
    "CREATE TABLE jobs ("
    "  project TEXT NOT NULL,"
    "  name TEXT NOT NULL,"
    "  schedule TEXT NOT NULL,"
    "  through BIGINT NOT NULL,"
    "  PRIMARY KEY (project, name));"

    "CREATE TABLE job_signals ("
    "  project TEXT NOT NULL,"
    "  job TEXT NOT NULL,"
    "  leader TEXT NOT NULL,"
    "  PRIMARY KEY (project, job, leader));"

    // The job queue. `judged` counts the executions whose completion has been processed.
    "CREATE TABLE tickets ("
    "  run BIGINT PRIMARY KEY,"
    "  project TEXT NOT NULL,"
    "  job TEXT NOT NULL,"
    "  due BIGINT NOT NULL,"
    "  is_manual BIGINT NOT NULL,"
    "  stage BIGINT NOT NULL DEFAULT 1," // 0 once it is closed
    "  owner BIGINT NOT NULL DEFAULT 0,"
    "  judged BIGINT NOT NULL DEFAULT 0,"
    "  failures BIGINT NOT NULL DEFAULT 0,"
    "  not_before BIGINT NOT NULL DEFAULT 0,"
    "  interruptions BIGINT NOT NULL DEFAULT 0,"
    "  UNIQUE (project, job, due));"
    "CREATE INDEX open_tickets ON tickets (project, job, due) WHERE stage <> 0;"

    "CREATE TABLE upkeep (pruned_at BIGINT NOT NULL, identity TEXT NOT NULL);"
    "INSERT INTO upkeep VALUES (0, '');"

    "CREATE TABLE copied ("
    "  origin TEXT NOT NULL," // the identity of another store
    "  counter BIGINT NOT NULL,"
    "  until BIGINT NOT NULL,"
    "  value TEXT NOT NULL,"
    "  amount BIGINT NOT NULL,"
    "  PRIMARY KEY (origin, counter, until, value)) WITHOUT ROWID;"

    // An entry has either `code` and `error`, or the columns of a response. `sitting` is the execution
    // number, and `payer` is the id of the provider account.
    "CREATE TABLE journal ("
    "  run BIGINT NOT NULL,"
    "  number BIGINT NOT NULL,"
    "  sitting BIGINT NOT NULL,"
    "  serial BIGINT NOT NULL,"
    "  key BLOB NOT NULL,"
    "  replay_key BLOB NOT NULL," // `key` computed without secrets
    "  payer BIGINT NOT NULL,"
    "  cost TEXT NOT NULL,"
    "  waits TEXT NOT NULL,"
    "  started_at BIGINT NOT NULL,"
    "  age BIGINT NOT NULL,"
    "  provider TEXT NOT NULL,"
    "  operation TEXT NOT NULL,"
    "  arguments BLOB NOT NULL,"
    "  source TEXT NOT NULL,"
    "  ended_at BIGINT NOT NULL,"
    "  elapsed BIGINT NOT NULL,"
    "  attempts BIGINT NOT NULL,"
    "  is_final BIGINT NOT NULL,"
    "  is_superseded BIGINT NOT NULL DEFAULT 0," // a later execution retried the call
    "  code TEXT,"
    "  error TEXT,"
    "  status BIGINT,"
    "  is_json BIGINT,"
    "  url BLOB,"
    "  headers BLOB,"
    "  fetched_at BIGINT,"
    "  body BIGINT);"
    "CREATE UNIQUE INDEX journal_by_number ON journal (run, number);"

    "CREATE TABLE servers ("
    "  digest TEXT PRIMARY KEY,"
    "  version TEXT NOT NULL,"
    "  has_sessions BIGINT NOT NULL,"
    "  session TEXT NOT NULL,"
    "  owner TEXT NOT NULL,"
    "  tools TEXT NOT NULL,"
    "  expires_at BIGINT NOT NULL);"

    "CREATE TABLE pauses ("
    "  provider BIGINT NOT NULL,"
    "  account TEXT NOT NULL,"
    "  limit_name TEXT NOT NULL," // this and `operation` are empty for the whole provider
    "  operation TEXT NOT NULL,"
    "  until BIGINT NOT NULL,"
    "  code TEXT NOT NULL,"
    "  scout BIGINT NOT NULL," // the peer that sent the probe request after the pause, or 0
    "  PRIMARY KEY (provider, account, limit_name, operation)) WITHOUT ROWID;",

    // See secrets/seal.h.
    "ALTER TABLE journal ADD COLUMN sealed_by BIGINT NOT NULL DEFAULT 0;"

    // The credential id; see journal_take_entry.
    "ALTER TABLE journal ADD COLUMN asker BIGINT NOT NULL DEFAULT 0;"

    // See store/ledger/usage_by_origin.h.
    "CREATE TABLE shares ("
    "  counter BIGINT NOT NULL,"
    "  until BIGINT NOT NULL,"
    "  value TEXT NOT NULL,"
    "  origin TEXT NOT NULL," // the identity of another store
    "  origin_until BIGINT NOT NULL,"
    "  amount BIGINT NOT NULL,"
    "  PRIMARY KEY (counter, until, value, origin, origin_until)) WITHOUT ROWID;"

    // The run that first used the distinct value, or started the job; otherwise 0.
    "ALTER TABLE holds ADD COLUMN run BIGINT NOT NULL DEFAULT 0;"
    "ALTER TABLE remote_jobs ADD COLUMN run BIGINT NOT NULL DEFAULT 0;"

    // See store/maintenance/sweep.h.
    "ALTER TABLE upkeep ADD COLUMN sweeper BIGINT NOT NULL DEFAULT 0;"
    "CREATE TABLE spared (body BIGINT PRIMARY KEY) WITHOUT ROWID;"

    // See store/reporting/subtotals.h.
    "CREATE TABLE subtotals ("
    "  run BIGINT NOT NULL,"
    "  last BIGINT NOT NULL,"
    "  first BIGINT NOT NULL,"
    "  provider TEXT NOT NULL,"
    "  payer BIGINT NOT NULL,"
    "  cost TEXT NOT NULL," // of each call
    "  since BIGINT NOT NULL,"
    "  until BIGINT NOT NULL,"
    "  calls BIGINT NOT NULL,"
    "  answered BIGINT NOT NULL,"
    "  sent BIGINT NOT NULL,"
    "  cached BIGINT NOT NULL,"
    "  failed BIGINT NOT NULL,"
    "  PRIMARY KEY (run, last)) WITHOUT ROWID;",

    // See JournalEntry. Format 2 has no record of side effects, so they are inferred from the outcome.
    "ALTER TABLE journal ADD COLUMN task BIGINT NOT NULL DEFAULT 0;"
    "ALTER TABLE journal ADD COLUMN has_side_effects BIGINT NOT NULL DEFAULT 0;"
    "ALTER TABLE journal ADD COLUMN request_body BLOB;"
    "ALTER TABLE journal ADD COLUMN keyed_by BIGINT NOT NULL DEFAULT 0;"
    "ALTER TABLE journal ADD COLUMN portable_key BLOB;"
    "ALTER TABLE journal ADD COLUMN replay_serial BIGINT;" // see journal_record_replay_order
    "UPDATE journal SET has_side_effects = 1 WHERE is_final = 1 AND attempts > 0"
    "  AND COALESCE(code, '') NOT IN ('invalid_input', 'ambiguous', 'not_found')"
    "  AND run IN (SELECT id FROM runs WHERE state <> 'done');"

    // See journal_has_task_ids.
    "INSERT INTO notes (run, name, value, body)"
    "  SELECT id, 'no task ids', '', 0 FROM runs WHERE sittings > 0;"

    // See store/runs/state.h.
    "CREATE TABLE state_changes ("
    "  project TEXT NOT NULL,"
    "  started_at BIGINT NOT NULL," // of the run
    "  digest BIGINT NOT NULL,"     // of `paths`
    "  paths BLOB NOT NULL,"
    "  PRIMARY KEY (project, started_at, digest));"

    // See db/sqlite/commit_watermark.h. It has one row.
    "CREATE TABLE commit_sequence (number BIGINT NOT NULL);"
    "INSERT INTO commit_sequence SELECT COALESCE(max(used), 0) FROM counters WHERE id = 0;"
    "DELETE FROM counters WHERE id = 0;"

    "DROP TABLE copied;",

    NULL,
};
