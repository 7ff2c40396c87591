#include "db/postgres/pg_address.h"

#include <string.h>

#include "base/system/shared_library.h"

#define LIBPQ_SONAME "libpq.so.5"
#define DEFAULT_SCHEMA "ration"
#define URL_FORM "postgres://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE"

static bool load_library(Libpq *pq, Error **error) {
#define SYMBOL(name) {"PQ" #name, offsetof(Libpq, name)},
    static const LibrarySymbol SYMBOLS[] = {LIBPQ_FUNCTIONS(SYMBOL){0}};
    if (shared_library_load(LIBPQ_SONAME, SYMBOLS, pq, ERROR_STORE_FAILED, error))
        return true;
    error_prefix(error ? *error : NULL, "a PostgreSQL store needs libpq 14 or later: ");
    return false;
}

// `schema` is Ration's own option, which libpq would reject.
static bool extract_schema(PgAddress *address, const char *location, Error **error) {
    g_auto(GStrv) parts = g_regex_split_simple("(?<=[?&])schema=([^&]*)&?", location, 0, 0);
    guint count = g_strv_length(parts);
    address->schema = g_strdup(count > 1 ? parts[1] : DEFAULT_SCHEMA);
    address->url = g_strconcat(parts[0], count > 2 ? parts[2] : "", NULL);
    return (count <= 3 &&
            g_regex_match_simple("^[a-z_][a-z0-9_]{0,62}$", address->schema, G_REGEX_DOLLAR_ENDONLY, 0)) ||
           fail(error, ERROR_INVALID_CONFIG,
                "the `schema` in the store's URL must be one name of lower-case letters, digits and _");
}

const char *pg_get_setting(const PQconninfoOption *settings, const char *keyword) {
    for (; settings && settings->keyword; settings++)
        if (g_str_equal(settings->keyword, keyword) && settings->val)
            return settings->val;
    return "";
}

static void append_setting(GString *name, const PQconninfoOption *settings, const char *keyword,
                           const char *prefix, const char *suffix) {
    if (*pg_get_setting(settings, keyword))
        g_string_append_printf(name, "%s%s%s", prefix, pg_get_setting(settings, keyword), suffix);
}

static char *format_display_name(const PQconninfoOption *settings, const char *schema) {
    GString *name = g_string_new("postgres://");
    append_setting(name, settings, "user", "", "@");
    append_setting(name, settings, "host", "", "");
    append_setting(name, settings, "port", ":", "");
    append_setting(name, settings, "dbname", "/", "");
    if (!g_str_equal(schema, DEFAULT_SCHEMA))
        g_string_append_printf(name, "?schema=%s", schema);
    return g_string_free(name, false);
}

bool pg_address_parse(PgAddress *address, const char *location, Error **error) {
    if (!g_str_has_prefix(location, "postgres://") && !g_str_has_prefix(location, "postgresql://"))
        return fail(error, ERROR_INVALID_CONFIG, "a store is the path of a file, or " URL_FORM);
    // Part of a password with an unescaped @ or / would be parsed as the host, which appears in messages.
    if (!g_regex_match_simple("^\\w+://([^@/]*@)?[^@]*$", location, 0, 0))
        return fail(error, ERROR_INVALID_CONFIG,
                    "in the store's URL, write an @ within a name or password as %%40, and a / as %%2F");
    if (!extract_schema(address, location, error) || !load_library(&address->pq, error))
        return false;
    // libpq's error message would quote the password.
    PQconninfoOption *settings = address->pq.conninfoParse(address->url, NULL);
    if (!settings)
        return fail(
            error, ERROR_INVALID_CONFIG,
            "the store's URL has an unknown option, or a %% that should be %%25; the form is " URL_FORM);
    address->name = format_display_name(settings, address->schema);
    address->pq.conninfoFree(settings);
    return true;
}

void pg_address_clear(PgAddress *address) {
    g_free(address->url);
    g_free(address->name);
    g_free(address->schema);
}
