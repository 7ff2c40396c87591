// The parsed URL of a PostgreSQL store, and the libpq functions. Immutable, so threads can share it.
#pragma once

#include <libpq-fe.h>

#include "base/error.h"

// libpq is loaded on demand: linking it, and OpenSSL with it, would slow the start of every process.
// clang-format off
#define LIBPQ_FUNCTIONS(X) \
    X(conninfoParse) X(conninfoFree) X(freemem) X(connectStartParams) X(connectPoll) X(status) X(socket) \
    X(finish) X(errorMessage) X(setNoticeProcessor) X(setnonblocking) X(enterPipelineMode) X(sendPrepare) \
    X(sendQueryPrepared) X(pipelineSync) X(flush) X(consumeInput) X(isBusy) X(getResult) X(notifies) \
    X(resultStatus) X(resultErrorField) X(clear) X(ntuples) X(fname) X(ftype) X(getisnull) X(getvalue) \
    X(getlength) X(conninfo) X(host) X(hostaddr) X(port) X(setErrorVerbosity)
// clang-format on

typedef struct {
#define DECLARE_LIBPQ(name) __typeof__(PQ##name) *(name);
    LIBPQ_FUNCTIONS(DECLARE_LIBPQ)
} Libpq;

typedef struct {
    Libpq pq;
    char *url;    // for libpq alone: it may hold a password
    char *name;   // for messages
    char *schema; // lower-case letters, digits and underscores
} PgAddress;

// The value of a keyword, or "".
const char *pg_get_setting(const PQconninfoOption *settings, const char *keyword);

// No error message includes any part of `location`, which may contain a password.
bool pg_address_parse(PgAddress *address, const char *location, Error **error);
void pg_address_clear(PgAddress *address);
