#include "config/provider.h"

#include "base/url.h"
#include "config/assumed_names.h"
#include "config/paging.h"
#include "config/parse/read.h"

enum { DEFAULT_MAX_ATTEMPTS = 5, MAX_ATTEMPTS = 100, DEFAULT_MAX_RESPONSE_BYTES = 256 << 20 };

static const char *const RESET_UNITS[] = {[RESET_AUTO] = "auto",
                                          [RESET_SECONDS] = "seconds",
                                          [RESET_EPOCH] = "epoch",
                                          [RESET_EPOCH_MS] = "epoch_ms",
                                          NULL};

static void add_base(GPtrArray *bases, GPtrArray *origins, char *url) {
    if (!url)
        return;
    g_ptr_array_add(bases, url);
    g_autofree char *origin = url_get_origin(url);
    if (!g_ptr_array_find_with_equal_func(origins, origin, g_str_equal, NULL))
        g_ptr_array_add(origins, g_steal_pointer(&origin));
}

static void read_bases(Fields *parent, Provider *provider) {
    GPtrArray *bases = g_ptr_array_new_null_terminated(2, NULL, true);
    GPtrArray *origins = g_ptr_array_new_null_terminated(2, NULL, true);
    char *mcp_base = NULL;
    provider->is_mcp_unknown = is_declared_unknown(parent, "mcp");
    provider->mcp =
        provider->is_mcp_unknown ? g_strdup("https://unknown.invalid/mcp") : mcp_url_read(parent, &mcp_base);
    if (!fields_read_node(parent, "mcp") || provider->is_mcp_unknown)
        fields_require(parent, "url");
    provider->url = fields_read_node(parent, "url") ? base_url_read(parent, "url") : g_strdup(mcp_base);
    add_base(bases, origins, g_strdup(provider->url));
    Fields hosts = fields_open_into(parent->errors, fields_read_map(parent, "hosts"), "`hosts`");
    for (guint i = 0; i < yaml_get_count(hosts.map); i++)
        add_base(bases, origins, base_url_read(&hosts, yaml_get_key(hosts.map, i)->text));
    fields_close(&hosts, NULL);
    add_base(bases, origins, mcp_base);
    provider->bases = (char **)g_ptr_array_free(bases, false);
    provider->origins = (char **)g_ptr_array_free(origins, false);
}

static void read_retry(Fields *parent, Provider *provider) {
    Fields fields = fields_open_into(parent->errors, fields_read_node(parent, "retry"), "`retry`");
    provider->max_attempts =
        (int)fields_read_integer(&fields, "tries", 1, MAX_ATTEMPTS, DEFAULT_MAX_ATTEMPTS);
    provider->retry_base = fields_read_duration(&fields, "base", SECOND);
    fields_close(&fields, NULL);
}

static char *read_account(Fields *fields) {
    char *account = fields_read_string(fields, "account");
    if (account && (!*account || has_control_character(account)))
        fields_add_error(fields, "account", "`account` must be a name, such as work");
    return account ? account : g_strdup("default");
}

static Provider *read_provider_fields(Fields *fields, const char *name) {
    Provider *provider = g_new0(Provider, 1);
    provider->name = g_strdup(name);
    provider->description = fields_read_string(fields, "description");
    assumed_names_read(fields, provider);
    read_bases(fields, provider);
    auth_read(fields, &provider->auth);
    url_secrets_read(fields->map, provider);
    provider->account = read_account(fields);
    provider->ca_file = fields_read_path(fields, "ca_file");
    provider->proxy = fields_read_string(fields, "proxy");
    provider->max_response_bytes = fields_read_size(fields, "max_reply_size", DEFAULT_MAX_RESPONSE_BYTES);
    read_retry(fields, provider);
    provider->reset_unit = fields_read_choice(fields, "reset_unit", RESET_UNITS, RESET_AUTO);
    provider->unbilled_statuses = fields_read_integers(fields, "free", 100, 599);
    limits_read(fields, provider);
    remote_jobs_read(fields, provider);
    error_rules_read(fields, provider);
    operations_read(fields, provider);
    return provider;
}

Provider *provider_read(const char *name, const YamlNode *node, GPtrArray *errors) {
    guint initial_error_count = errors->len;
    g_autoptr(YamlNode) substituted = assumed_names_substitute(node, errors);
    if (errors->len > initial_error_count)
        return NULL;
    Fields fields = fields_open_into(errors, substituted, "a provider");
    if (!is_entry_name(name))
        fields_add_error(&fields, NULL, "the name of a provider " ENTRY_NAME_RULE);
    if (g_str_equal(name, FALLBACK_NAME))
        fields_add_error(&fields, NULL,
                         "the name `" FALLBACK_NAME "` stands for URLs of no provider; choose another");
    Provider *provider = read_provider_fields(&fields, name);
    if (!fields_close(&fields, NULL))
        g_clear_pointer(&provider, provider_free);
    return provider;
}

Provider *provider_new_default(void) {
    Fields empty_fields = fields_open(NULL, "");
    Provider *provider = read_provider_fields(&empty_fields, FALLBACK_NAME);
    fields_close(&empty_fields, NULL);
    return provider;
}

void provider_free(Provider *provider) {
    g_free(provider->name);
    g_free(provider->description);
    g_free(provider->url);
    g_free(provider->mcp);
    provider_clear_tools(provider);
    g_strfreev(provider->bases);
    g_strfreev(provider->origins);
    g_clear_pointer(&provider->cache_policies, g_ptr_array_unref);
    g_free(provider->account);
    assumed_names_free(provider->assumed);
    pages_free(provider->pages);
    auth_clear(&provider->auth);
    secrets_free(provider->secrets);
    g_free(provider->ca_file);
    g_free(provider->proxy);
    g_array_unref(provider->unbilled_statuses);
    g_ptr_array_unref(provider->limits);
    g_ptr_array_unref(provider->remote_jobs);
    g_array_unref(provider->error_rules);
    g_ptr_array_unref(provider->operations);
    operation_free(provider->fallback_operation);
    g_free(provider);
}

const Operation *provider_get_operation(const Provider *provider, const char *name) {
    for (guint i = 0; i < provider->operations->len; i++) {
        const Operation *operation = g_ptr_array_index(provider->operations, i);
        if (g_str_equal(operation->name, name))
            return operation;
    }
    return NULL;
}

const Limit *provider_get_limit(const Provider *provider, const char *name) {
    for (guint i = 0; i < provider->limits->len; i++) {
        const Limit *limit = g_ptr_array_index(provider->limits, i);
        if (g_str_equal(limit->name, name))
            return limit;
    }
    return NULL;
}

Error *provider_create_unknown_operation_error(const Provider *provider, const char *name, ErrorCode code) {
    g_autofree const char **names = g_new0(const char *, provider->operations->len + 1);
    for (guint i = 0; i < provider->operations->len; i++)
        names[i] = ((const Operation *)g_ptr_array_index(provider->operations, i))->name;
    return error_append_suggestion(error_new(code, "%s has no operation `%s`", provider->name, name), name,
                                   names);
}

const Limit *provider_require_limit(const Provider *provider, const char *name, Error **error) {
    const Limit *limit = provider_get_limit(provider, name);
    if (limit)
        return limit;
    Error *unknown_error = error_new(ERROR_INVALID_CONFIG, "%s has no limit `%s`", provider->name, name);
    for (guint i = 0; i < provider->limits->len; i++)
        error_append(unknown_error, "%s%s", i ? ", " : "; it has ",
                     ((const Limit *)provider->limits->pdata[i])->name);
    error_propagate(error, unknown_error);
    return NULL;
}

int64_t operation_get_cost(const Operation *operation, const Limit *limit) {
    for (guint i = 0; i < operation->costs->len; i++)
        if (g_array_index(operation->costs, Cost, i).limit == limit)
            return g_array_index(operation->costs, Cost, i).amount;
    return 0;
}
