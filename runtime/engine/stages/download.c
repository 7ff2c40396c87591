#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/system/file.h"
#include "base/text.h"
#include "engine/pipeline.h"
#include "engine/stages/sanitize.h"
#include "format/json/write.h"

// The extended attribute that says which request a file came from.
#define REQUEST_ATTRIBUTE "user.ration.request"

struct Download {
    char *path;
    Hash request_digest;
    AtomicFile *file;   // created at the first byte, so that waiting calls hold no descriptors
    Error *write_error; // or NULL
    GString *result_json;
};

Download *download_new(const char *path) {
    Download *download = g_new(Download, 1);
    *download = (Download){g_strdup(path), .result_json = g_string_new(NULL)};
    return download;
}

static void discard_temporary_file(Download *download) {
    g_clear_pointer(&download->file, atomic_file_free);
    g_clear_pointer(&download->write_error, error_free);
}

void download_free(Download *download) {
    discard_temporary_file(download);
    g_string_free(download->result_json, true);
    g_free(download->path);
    g_free(download);
}

const char *download_get_path(const Download *download) {
    return download->path;
}

// The file's path in the run, as a new string. A plan redirects its own writes, but finds the real run's
// files.
static char *locate_file(const Call *call) {
    const Context *context = call->engine->context;
    bool finds_real_file = call->engine->options.plan && !context->in_sandbox;
    return finds_real_file ? file_resolve_read_path(context, call->download->path)
                           : file_resolve_write_path(context, call->download->path);
}

// Negative if there is no such file.
static int64_t get_file_size(const Call *call) {
    g_autofree char *destination = locate_file(call);
    struct stat status;
    return stat(destination, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

static Hash digest_request(const Call *call) {
    g_autoptr(GString) request = text_copy(slice_from_buffer(call->request.url));
    g_string_append_printf(request, " %s ", call->request.method);
    if (call->request.body)
        slice_append(request, slice_from_buffer(call->request.body));
    sanitize_blind_credentials(call->engine, request);
    return hash_bytes(slice_from_buffer(request));
}

// A file without the attribute is assumed to come from this request.
static bool is_file_from_other_request(const Call *call) {
    g_autofree char *destination = locate_file(call);
    Hash stored;
    return getxattr(destination, REQUEST_ATTRIBUTE, &stored, sizeof stored) == sizeof stored &&
           !hash_equal(&stored, &call->download->request_digest);
}

bool download_must_refetch(const Call *call, const CallRequest *request) {
    bool is_idempotent = request->operation
                             ? request->operation->is_idempotent
                             : request->is_idempotent || g_strcmp0(request->method, "GET") == 0;
    return call->download && is_idempotent && !request->may_lack_file && get_file_size(call) < 0;
}

static void set_download_result(Call *call, int64_t bytes, bool is_skipped) {
    g_autofree char *destination = locate_file(call);
    GString *result_json = g_string_assign(call->download->result_json, "{");
    json_write_text(result_json, "path", destination);
    json_write_count(result_json, "bytes", bytes, true);
    g_string_append_printf(result_json, ",\"skipped\":%s}", is_skipped ? "true" : "false");
    call->response.is_json = true;
    call->response.body = slice_from_buffer(result_json);
}

static bool check_request(const Call *call, Error **error) {
    if (!*call->download->path)
        return fail(error, ERROR_INVALID_INPUT, "`download` must be the path of a file");
    if (!call->is_raw && operation_is_mcp(call->operation))
        return fail(error, ERROR_INVALID_INPUT,
                    "a tool's result is not a file, so `download` cannot take it");
    if (!call->is_raw && call->operation->pages)
        return fail(error, ERROR_INVALID_INPUT, "it has pages, and `download` would save only the first");
    return !trim_is_requested(&call->trim) ||
           fail(error, ERROR_INVALID_INPUT, "`download` saves the whole reply, so it cannot be trimmed too");
}

// Verifies that the destination is writable before the call is charged.
static bool check_destination(const Call *call, Error **error) {
    if (call->engine->options.plan || call->engine->options.offline)
        return true;
    g_autoptr(AtomicFile) probe_file = atomic_file_new(call->engine->context, call->download->path, error);
    return probe_file;
}

bool download_try_finish_early(Call *call) {
    if (!call->download)
        return false;
    call->download->request_digest = digest_request(call);
    bool must_fetch =
        cache_forbids_reuse(call) || call->engine->options.refresh || is_file_from_other_request(call);
    int64_t size = must_fetch ? -1 : get_file_size(call);
    Error *error = NULL;
    if (!check_request(call, &error) || (size < 0 && !check_destination(call, &error))) {
        call_fail(call, error);
    } else if (size >= 0) {
        call->response = (Response){200, slice_from_string(""), call->request.url->str, .source = "file"};
        set_download_result(call, size, true);
        call_succeed(call);
    }
    return error || size >= 0;
}

static bool write_chunk(void *data, Slice bytes) {
    Call *call = data;
    Download *download = call->download;
    if (!download->file)
        download->file = atomic_file_new(call->engine->context, download->path, &download->write_error);
    return download->file && atomic_file_write(download->file, bytes, &download->write_error);
}

void download_attach_sink(Call *call, TransferRequest *request) {
    discard_temporary_file(call->download);
    request->sink = write_chunk;
}

// Even a new file is synced: later runs would skip one that a power failure had truncated.
static void commit_file(Call *call) {
    Download *download = call->download;
    if (!write_chunk(call, slice_from_string("")) ||
        !atomic_file_sync(download->file, &download->write_error) ||
        !atomic_file_commit(download->file, &download->write_error))
        return;
    set_download_result(call, (int64_t)call->transfer.sink_byte_count, false);
    // Not every file system has extended attributes.
    g_autofree char *destination = file_resolve_write_path(call->engine->context, download->path);
    (void)setxattr(destination, REQUEST_ATTRIBUTE, &download->request_digest, sizeof(Hash), 0);
}

void download_finish_attempt(Call *call) {
    Download *download = call->download;
    AttemptResult *attempt = &call->attempt_result;
    bool is_success = !attempt->error && !attempt->location;
    if (is_success && call->response.status == 200) {
        commit_file(call);
    } else if (is_success) {
        attempt->error = response_error_new(call, ERROR_BAD_RESPONSE, (Slice){0});
        attempt->error->status = call->response.status;
        error_append(attempt->error, "; only a 200 is the whole file, so nothing was saved");
    }
    if (download->write_error) {
        error_free(attempt->error);
        attempt->error = g_steal_pointer(&download->write_error);
    }
    discard_temporary_file(download);
}
