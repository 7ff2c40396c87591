#include "store/ledger/reservations.h"

#include "store/ledger/ledger_internal.h"

// Returns the period in which a call would use units that the job needs. It is finite, so that a scheduler
// that is never restarted does not reserve units forever.
static Window get_reservation_window(const Limit *limit, Reservation reservation) {
    if (limit->kind == LIMIT_CLOCK)
        return (Window){window_get_containing(limit->span, limit->zone, reservation.due).start,
                        window_get_containing(limit->span, limit->zone, reservation.earliest_start).end};
    if (limit->kind == LIMIT_ROLLING)
        return (Window){reservation.due - limit->span, reservation.earliest_start + limit->span};
    return (Window){0, reservation.earliest_start + DAY};
}

void reservations_begin_update(Ledger *ledger, JobKey job) {
    store_execute(ledger->store, "UPDATE reserves SET until = 0 WHERE project = ?1 AND job = ?2",
                  TEXT(job.project), TEXT(job.name));
}

void reservations_add(Ledger *ledger, const Provider *provider, const Limit *limit, Reservation reservation) {
    const Counter *counter =
        provider_quota_load_counter(ledger_load_quota(ledger, provider), provider, limit);
    Window window = get_reservation_window(limit, reservation);
    store_execute(
        ledger->store,
        "INSERT INTO reserves VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, 0)"
        " ON CONFLICT (project, job, due, counter) DO UPDATE SET since = ?5, until = ?6, amount = ?7",
        TEXT(reservation.job.project), TEXT(reservation.job.name), INTEGER(reservation.due),
        INTEGER(counter->id), INTEGER(window.start), INTEGER(window.end), INTEGER(reservation.amount));
    store_execute(ledger->store,
                  "UPDATE counters SET reserved_until = ?2 WHERE id = ?1 AND reserved_until < ?2",
                  INTEGER(counter->id), INTEGER(window.end));
}

bool reservations_end_update(Ledger *ledger, JobKey job) {
    bool has_ended = store_execute(
        ledger->store, "DELETE FROM reserves WHERE project = ?1 AND job = ?2 AND until = 0 RETURNING 1",
        TEXT(job.project), TEXT(job.name));
    bool has_released =
        has_ended && !store_execute(ledger->store,
                                    "SELECT 1 FROM reserves WHERE project = ?1 AND job = ?2 AND since <= ?3",
                                    TEXT(job.project), TEXT(job.name), INTEGER(clock_now(ledger->clock)));
    if (has_released)
        store_notify_after_commit(ledger->store);
    return has_released;
}

ReservedCapacity reservations_get_capacity(const Counter *counter, int64_t run, int64_t required_units,
                                           Time now) {
    ReservedCapacity reserved = {.until = FOREVER};
    if (now >= counter->reserved_until)
        return reserved;
    // A job that is due twice in a window reserves its units once.
    g_auto(Rows) rows = store_query(
        counter->store,
        "SELECT r.job, max(amount - spent), max(until), count(run),"
        " max(CASE WHEN t.due = r.due THEN amount - spent ELSE 0 END)"
        " FROM reserves r LEFT JOIN tickets t ON run = ?3 AND t.project = r.project AND t.job = r.job"
        " WHERE counter = ?1 AND since <= ?2 AND until > ?2 AND spent < amount GROUP BY r.project, r.job",
        INTEGER(counter->id), INTEGER(now), INTEGER(run));
    while (rows_next(&rows)) {
        bool is_own = rows_get_integer(&rows, 3);
        // If too little remains for every reservation, jobs must not block each other.
        if (is_own && rows_get_integer(&rows, 4) >= required_units)
            return (ReservedCapacity){.until = FOREVER};
        if (!is_own)
            reserved = (ReservedCapacity){reserved.units + rows_get_integer(&rows, 1),
                                          MIN(reserved.until, rows_get_integer(&rows, 2)),
                                          g_intern_string(rows_get_text(&rows, 0))};
    }
    return reserved;
}

void reservations_spend(const Counter *counter, int64_t run, int64_t units) {
    store_execute(counter->store,
                  "UPDATE reserves SET spent = spent + ?3 WHERE counter = ?1"
                  " AND (project, job, due) IN (SELECT project, job, due FROM tickets WHERE run = ?2)",
                  INTEGER(counter->id), INTEGER(run), INTEGER(units));
}
