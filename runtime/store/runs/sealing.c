#include "store/runs/sealing.h"

#include "base/text.h"
#include "format/yaml/yaml.h"
#include "secrets/detect.h"
#include "store/runs/run_attributes.h"

bool run_attribute_read_sealed(Store *store, int64_t run, const char *name, Secrets *secrets, GString *out) {
    g_autoptr(GString) text = g_string_new(NULL);
    bool exists = run_attribute_read(store, run, name, text);
    secrets_open(secrets, store_get_seal_key(store), secrets ? OPEN_RUN_DATA : OPEN_QUIETLY, text);
    slice_append(out, slice_from_buffer(text));
    return exists;
}

bool run_attribute_read_intact(Store *store, int64_t run, const char *name, GString *out) {
    return run_attribute_read(store, run, name, out) &&
           secrets_open(NULL, store_get_seal_key(store), OPEN_QUIETLY, out) == OPENED_ALL;
}

bool run_attribute_write_sealed(Store *store, int64_t run, const char *name, Secrets *secrets, Slice value,
                                Error **error) {
    g_autoptr(GString) text = text_copy(value);
    secrets_seal(secrets, store_get_seal_key(store), SEAL_PORTABLE, text);
    return run_attribute_write(store, run, name, slice_from_buffer(text), error);
}

void run_attribute_write_child_log(Store *store, int64_t run, const char *name, const Secrets *secrets,
                                   Slice log) {
    g_autoptr(GString) text = text_copy(log);
    secrets_seal_suspicious(secrets, store_get_seal_key(store), true, text);
    run_attribute_write(store, run, name, slice_from_buffer(text), NULL);
}

// While a run is in progress, its script may reveal any param to be a secret. After a stop, only a random
// word is still suspected, so that another machine can resume the run.
static char *seal_param(SealKey *key, const Run *run, Secrets *secrets, const char *pair) {
    size_t name_length = MIN(strcspn(pair, "=") + 1, strlen(pair));
    GString *text = g_string_new(pair + name_length);
    // A script that is still running, or has failed early, may not have declared its secret params yet.
    bool may_be_secret =
        run->state == RUN_IS_READY || run->state == RUN_IS_RUNNING ||
        (run->error && (run->error->code == ERROR_SCRIPT_FAILED || run->error->code == ERROR_INVALID_INPUT ||
                        run->error->code == ERROR_INVALID_CONFIG));
    if (secrets_has_value(secrets, text->str) ||
        (may_be_secret && !secrets_find_first(secrets, slice_from_buffer(text))))
        secrets_seal_whole(secrets, key, text);
    else if (run->state == RUN_IS_DONE)
        secrets_seal(secrets, key, SEAL_LOCAL, text);
    else
        secrets_seal_suspicious(secrets, key, false, text);
    return g_string_free(g_string_prepend_len(text, pair, (gssize)name_length), false);
}

bool run_seal_params(Store *store, Run *run, Secrets *secrets) {
    g_autoptr(Secrets) local_secrets = secrets ? NULL : secrets_new();
    secrets = secrets ? secrets : local_secrets;
    secrets_scan_pairs(secrets, (const char *const *)run->params);
    g_auto(GStrv) previous = run->sealed_params;
    for (char **pair = previous; pair && *pair; pair++) {
        g_autoptr(GString) text = g_string_new(*pair);
        secrets_open(secrets, store_get_seal_key(store), OPEN_RUN_DATA, text); // what was a secret stays one
    }
    guint count = run->params ? g_strv_length(run->params) : 0;
    run->sealed_params = g_new0(char *, count + 1);
    for (guint i = 0; i < count; i++)
        run->sealed_params[i] = seal_param(store_get_seal_key(store), run, secrets, run->params[i]);
    return !previous || !g_strv_equal((const char *const *)previous, (const char *const *)run->sealed_params);
}

GStrv run_open_params(Store *store, const Run *run, bool for_display) {
    g_autoptr(GStrvBuilder) params = g_strv_builder_new();
    for (char **pair = run->sealed_params; pair && *pair; pair++) {
        g_autoptr(GString) text = g_string_new(*pair);
        secrets_open(NULL, store_get_seal_key(store), for_display ? OPEN_FOR_DISPLAY : OPEN_QUIETLY, text);
        g_strv_builder_add(params, text->str);
    }
    return g_strv_builder_end(params);
}

bool state_open_text(Store *store, const Context *context, GString *text, Error **error) {
    return secrets_open(context->secrets, store_get_seal_key(store), OPEN_RUN_DATA, text) == OPENED_ALL ||
           fail(error, ERROR_INVALID_CONFIG,
                "ration.state holds a secret that another machine has encrypted; give the machines that "
                "share the "
                "state the same $XDG_STATE_HOME/ration/seal.key");
}

void state_seal_text(Store *store, const Context *context, GString *text) {
    secrets_seal(context->secrets, store_get_seal_key(store), SEAL_PORTABLE, text);
}

void file_scan_for_secrets(Secrets *secrets, const char *path, Slice content) {
    bool is_yaml = g_str_has_suffix(path, ".yaml") || g_str_has_suffix(path, ".yml");
    g_autoptr(GString) json = is_yaml ? yaml_convert_to_json(content, path, NULL) : NULL;
    secrets_scan_json(secrets, json ? slice_from_buffer(json) : content);
}
