// Calls whose response body is saved to a file. The body streams into a temporary file, which replaces the
// destination only if the response is complete and not an error. The caller, the journal and coalesced calls
// get {"path", "bytes", "skipped"} instead of the body. Included by engine/pipeline.h.
#pragma once

#include "engine/call.h"
#include "net/transfer.h"

typedef struct Download Download;

Download *download_new(const char *path);
void download_free(Download *download);
const char *download_get_path(const Download *download);

// Whether the call is an idempotent download whose file is missing. It is sent again even if the journal has
// its result.
bool download_must_refetch(const Call *call, const CallRequest *request);

// Finishes a prepared call without a request if its file already exists, or fails it if the options or the
// destination are invalid. Returns whether it finished the call.
bool download_try_finish_early(Call *call);

// Sets the sink of `request`, so that the next attempt writes to a new temporary file.
void download_attach_sink(Call *call, TransferRequest *request);

// For a classified attempt: commits the file and sets the download result as the response body, or deletes
// the temporary file.
void download_finish_attempt(Call *call);
