// One call to a provider: validated, admitted, sent, classified, settled, retried and trimmed. Requests and
// responses are byte strings. All provider traffic goes through this interface.
#pragma once

#include "engine/engine.h"
#include "request/request.h"

typedef struct Call Call;

// Runs once, inside engine_run_once, when the call has its response or error. It may start and free calls.
typedef void CallFinishedCallback(void *data);

// Never fails and never invokes `finished` before it returns: even invalid input finishes in a later
// engine_run_once.
Call *call_start(Engine *engine, const CallRequest *request, CallFinishedCallback *finished, void *data);

// For a finished call, exactly one of these returns non-NULL.
const Response *call_get_response(const Call *call);
const Error *call_get_error(const Call *call);

// Whether the result comes from the journal.
bool call_is_replayed(const Call *call);

// Cancels the call without sending further requests. A waiting call fails with `cancelled`; one that is in
// flight is already charged, so it finishes normally.
void call_stop(Call *call);

// Frees a call in any state. Aborts its transfer, unless coalesced calls wait for it. No callback follows.
void call_free(Call *call);
