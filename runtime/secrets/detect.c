#include "secrets/detect.h"

#include "base/text.h"
#include "base/url.h"
#include "format/json/scan.h"
#include "secrets/names.h"
#include "secrets/registry.h"

// A form that carries a credential is small, and any text could be parsed as one.
enum { LARGEST_FORM = 16384, LONGEST_MEMBER_NAME = 128, SHORTEST_TOKEN = 12, SHORTEST_KEY_IN_A_PATH = 20 };

#define LIKELY_KEY (SECRET_LIKELY | SECRET_PORTABLE | SECRET_PERSISTENT)

static const char *const KEY_NAMES[] = {"key", "token", NULL};

typedef void FieldScanner(Secrets *secrets, Slice name, Slice value);

static void scan_form(Secrets *secrets, Slice form, FieldScanner *scan) {
    GUriParamsIter pairs;
    g_uri_params_iter_init(&pairs, form.data, (gssize)form.length, "&",
                           G_URI_PARAMS_WWW_FORM | G_URI_PARAMS_PARSE_RELAXED);
    for (char *name, *value; g_uri_params_iter_next(&pairs, &name, &value, NULL); g_free(name), g_free(value))
        scan(secrets, slice_from_string(name), slice_from_string(g_strchomp(value)));
}

static void scan_query(Secrets *secrets, const char *url, FieldScanner *scan) {
    const char *query = strchr(url, '?');
    if (query)
        scan_form(secrets, (Slice){query + 1, strcspn(query + 1, "#")}, scan);
}

// The JSON string, with its quotes, or the digits that start at `start` or after white space. Empty if there
// are none.
static Slice read_json_scalar(const char *start, const char *end) {
    while (start < end && g_ascii_isspace(*start))
        start++;
    for (const char *at = start + 1; at < end && *start == '"'; at += *at == '\\' ? 2 : 1)
        if (*at == '"')
            return slice_from_range(start, at + 1);
    Slice digits = {start, 0};
    while (slice_end(digits) < end && g_ascii_isdigit(*slice_end(digits)))
        digits.length++;
    return digits;
}

// Visits the scalar members at every depth. It parses nothing, since it sees every response.
static void scan_json_members(Secrets *secrets, Slice text, FieldScanner *scan) {
    const char *end = slice_end(text);
    for (const char *colon = text.data; colon < end && (colon = memchr(colon, ':', end - colon)); colon++) {
        const char *quote = colon;
        while (quote > text.data && *--quote == ' ')
            continue;
        if (*quote != '"' || (quote - text.data >= NAME_FILTER_LENGTH && !name_may_be_secret(quote)))
            continue;
        size_t window = MIN(quote - text.data, LONGEST_MEMBER_NAME);
        const char *opening = memrchr(quote - window, '"', window);
        Slice value = read_json_scalar(colon + 1, end);
        g_autofree char *decoded = opening && value.length >= SHORTEST_SECRET ? json_to_text(value) : NULL;
        if (decoded)
            scan(secrets, slice_from_range(opening + 1, quote), slice_from_string(decoded));
    }
}

static void scan_url_password(Secrets *secrets, Slice text) {
    g_autofree char *url = text_find(text, slice_from_string("@")) ? g_strndup(text.data, text.length) : NULL;
    g_autofree char *password = NULL;
    if (url &&
        g_uri_split_with_user(url, G_URI_FLAGS_HAS_PASSWORD | G_URI_FLAGS_PARSE_RELAXED, NULL, NULL,
                              &password, NULL, NULL, NULL, NULL, NULL, NULL, NULL) &&
        password)
        registry_add(secrets, slice_from_string(password), SECRET_CONFIRMED | SECRET_PASSWORD, NULL);
}

// Some providers take the key as the user's name, with no password.
static void add_basic_credentials(Secrets *secrets, const char *encoded) {
    size_t length;
    g_autofree guchar *bytes = g_base64_decode(encoded, &length);
    const char *pair = (const char *)bytes, *colon = length ? memchr(pair, ':', length) : NULL;
    if (!colon)
        return;
    Slice password = colon + 1 < pair + length ? slice_from_range(colon + 1, pair + length)
                                               : slice_from_range(pair, colon);
    unsigned flags =
        SECRET_CONFIRMED | SECRET_PASSWORD | (value_is_guessable(password) ? SECRET_GUESSABLE : 0);
    registry_add(secrets, password, flags, NULL);
    registry_add(secrets, slice_from_string(encoded), flags, NULL);
}

// In "Bearer KEY" the secret is the key, which a server may echo alone.
static void add_header_value(Secrets *secrets, Slice value, unsigned flags) {
    static const char *const SCHEMES[] = {"Basic ", "Bearer ", "Token ", "Bot ", "Key ", "ApiKey ", "OAuth "};
    g_autofree char *text = g_strndup(value.data, value.length);
    size_t index = 0;
    while (index < G_N_ELEMENTS(SCHEMES) &&
           g_ascii_strncasecmp(text, SCHEMES[index], strlen(SCHEMES[index])) != 0)
        index++;
    const char *key = text + (index < G_N_ELEMENTS(SCHEMES) ? strlen(SCHEMES[index]) : 0);
    if (index == 0)
        add_basic_credentials(secrets, key);
    registry_add(secrets, slice_from_string(key), flags, NULL);
    for (Slice word = {0}; strpbrk(key, " ;") && find_random_word(slice_from_string(key), &word);)
        registry_add(secrets, word, LIKELY_KEY, NULL);
}

static unsigned get_password_flag(Slice name) {
    g_autofree char *text = g_strndup(name.data, name.length);
    return strcasestr(text, "pass") || strcasestr(text, "pwd") ? SECRET_PASSWORD : 0;
}

static void scan_listed(Secrets *secrets, Slice name, Slice value) {
    if (name_confirms_secret(name, value))
        add_header_value(secrets, value, SECRET_CONFIRMED | get_password_flag(name));
}

// The key of "1234:RANDOM" is its last part.
static void scan_key(Secrets *secrets, Slice name, Slice value) {
    const char *colon = memrchr(value.data, ':', value.length);
    Slice last = colon ? slice_from_range(colon + 1, slice_end(value)) : value;
    if (name_ends_in(name, KEY_NAMES) && value_looks_random(last))
        registry_add(secrets, last, LIKELY_KEY, NULL);
}

// A run may send millions of these, so they can be evicted.
static void scan_argument(Secrets *secrets, Slice name, Slice value) {
    scan_listed(secrets, name, value);
    scan_url_password(secrets, value);
    if (name_equals(name, "key") || name_equals(name, "token"))
        registry_add(secrets, value, 0, NULL);
}

static void scan_query_argument(Secrets *secrets, Slice name, Slice value) {
    scan_argument(secrets, name, value);
    if ((name_equals(name, "key") || name_equals(name, "token")) && value_looks_random(value))
        registry_add(secrets, value, SECRET_LIKELY, NULL);
}

void secrets_scan_named(Secrets *secrets, Slice name, Slice value) {
    scan_argument(secrets, name, value);
    scan_key(secrets, name, value);
}

void secrets_scan_pairs(Secrets *secrets, const char *const *pairs) {
    for (; pairs && *pairs; pairs++) {
        const char *equals = strchr(*pairs, '=');
        Slice value = slice_from_string(equals ? equals + 1 : "");
        bool is_json = equals && equals > *pairs && equals[-1] == ':' && json_check(value, &value, NULL);
        g_autofree char *text = is_json ? json_to_text(value) : g_strdup(value.data);
        if (equals)
            secrets_scan_named(secrets, slice_from_range(*pairs, equals - is_json), slice_from_string(text));
        if (is_json)
            secrets_scan_json(secrets, value);
    }
}

static void add_random_words(Secrets *secrets, Slice text, const char *variable) {
    for (Slice word = {0}; find_random_word(text, &word);)
        registry_add(secrets, word, SECRET_PORTABLE | SECRET_PERSISTENT, variable);
}

// A script may trim the value, or take a key out of it.
void secrets_scan_variable(Secrets *secrets, const char *name, const char *value) {
    unsigned flags = SECRET_PORTABLE | SECRET_PERSISTENT | get_password_flag(slice_from_string(name));
    g_autofree char *trimmed = g_strstrip(g_strdup(value));
    registry_add(secrets, slice_from_string(value), flags, name);
    registry_add(secrets, slice_from_string(trimmed), flags, name);
    add_random_words(secrets, slice_from_string(value), name);
    secrets_scan_named(secrets, slice_from_string(name), slice_from_string(trimmed));
}

void secrets_scan_setting(Secrets *secrets, const char *name, const char *value) {
    Slice key = slice_from_string(name), text = slice_from_string(value);
    if (name_confirms_secret(key, text) || name_ends_in(key, KEY_NAMES) || get_password_flag(key))
        secrets_scan_variable(secrets, name, value);
}

// A host's name is no secret from DNS.
void secrets_scan_address(Secrets *secrets, const char *name, const char *value) {
    Slice key = slice_from_string(name), text = slice_from_string(value);
    if (name_confirms_secret(key, text) || name_equals(key, "key") || name_equals(key, "token"))
        registry_add(secrets, text, SECRET_PORTABLE | SECRET_PERSISTENT, NULL);
    secrets_scan_named(secrets, key, text);
    scan_query(secrets, value, secrets_scan_named);
    g_autofree char *origin = url_get_origin(value);
    add_random_words(secrets, origin ? slice_from_string(url_get_path(value)) : text, NULL);
}

// The random part may also be an id that results hold, so the candidate is the whole path.
void secrets_scan_mcp_url(Secrets *secrets, const char *url) {
    const char *start = url_get_path(url);
    g_autofree char *path = g_strndup(start, strcspn(start, "?"));
    g_auto(GStrv) segments = g_strsplit(path, "/", -1);
    for (char **segment = segments; *segment; segment++)
        if (strlen(*segment) >= SHORTEST_KEY_IN_A_PATH && value_looks_random(slice_from_string(*segment)))
            registry_add(secrets, slice_from_string(path + 1), LIKELY_KEY, NULL);
}

void secrets_add_auth(Secrets *secrets, const char *value) {
    add_header_value(secrets, slice_from_string(value), SECRET_CONFIRMED | SECRET_PORTABLE);
}

// An Idempotency-Key is commonly the id of an order or a row.
void secrets_scan_header(Secrets *secrets, const char *name, const char *value, bool is_configured) {
    static const char *const WORDS[] = {"key",        "keyid",         "token",     "auth",
                                        "sig",        "sign",          "signature", "passphrase",
                                        "credential", "authorization", NULL};
    Slice key = slice_from_string(name), text = slice_from_string(value);
    if (name_confirms_secret(key, text))
        add_header_value(secrets, text,
                         SECRET_CONFIRMED | (is_configured ? SECRET_PORTABLE : 0) | get_password_flag(key));
    else if (name_ends_in(key, WORDS) && !strcasestr(name, "idempotency"))
        add_header_value(secrets, text, LIKELY_KEY | get_password_flag(key));
}

// A random word of a script becomes a candidate when a URL has it, unless an operation was given it before.
static void scan_for_script_words(Secrets *secrets, Slice sent, bool is_url) {
    for (Slice word = {0}; g_hash_table_size(secrets->script_words) && find_random_word(sent, &word);) {
        g_autofree char *text = g_strndup(word.data, word.length);
        if (g_hash_table_remove(secrets->script_words, text) && is_url)
            add_random_words(secrets, word, NULL);
    }
}

void secrets_scan_request(Secrets *secrets, const char *url, Slice arguments, Slice body) {
    registry_evict(secrets);
    for (JsonCursor member = json_iterate(arguments.length ? arguments : slice_from_string("{}"));
         json_next(&member);) {
        bool is_long_string =
            json_get_kind(member.value) == JSON_STRING && member.value.length >= SHORTEST_SECRET;
        g_autofree char *value = is_long_string ? json_to_text(member.value) : NULL;
        if (value)
            (url ? scan_query_argument : scan_argument)(secrets, json_strip_quotes(member.key),
                                                        slice_from_string(value));
        else if (json_get_kind(member.value) >= JSON_ARRAY)
            scan_json_members(secrets, member.value, scan_listed);
    }
    scan_for_script_words(secrets, arguments, url);
    if (!url)
        return;
    scan_url_password(secrets, slice_from_string(url));
    scan_query(secrets, url, scan_query_argument);
    scan_for_script_words(secrets, slice_from_string(url), true);
    scan_json_members(secrets, body, scan_listed);
    if (body.length && body.length <= LARGEST_FORM && !json_check(body, &body, NULL))
        scan_form(secrets, body, scan_argument);
}

// A schema or a form may have words under such a name, as in "password": "is required". An echo of a known
// secret is no token.
void secrets_scan_response_field(Secrets *secrets, Slice name, Slice value, bool is_grant) {
    static const char *const TOKEN_NAMES[] = {"idtoken", "sessiontoken", "bearertoken", "jwt", NULL};
    if (value.length >= SHORTEST_TOKEN && !memchr(value.data, ' ', value.length) &&
        (name_confirms_secret(name, value) || name_ends_in(name, TOKEN_NAMES) ||
         (is_grant && slice_equal_string(name, "token")))) {
        NeedleMatch known = {0};
        if (!needles_next(secrets->encodings, value, &known) || known.text.length < value.length)
            registry_add(secrets, value, SECRET_FROM_RESPONSE, NULL);
    }
}

static void scan_response_member(Secrets *secrets, Slice name, Slice value) {
    secrets_scan_response_field(secrets, name, value, false);
}

static void scan_grant_member(Secrets *secrets, Slice name, Slice value) {
    secrets_scan_response_field(secrets, name, value, true);
}

void secrets_scan_response_query(Secrets *secrets, Slice query) {
    scan_form(secrets, query, scan_response_member);
}

void secrets_scan_response_body(Secrets *secrets, Slice body, bool is_json, bool is_grant) {
    registry_evict(secrets);
    FieldScanner *scan = is_grant ? scan_grant_member : scan_response_member;
    scan_json_members(secrets, body, scan);
    if (!is_json && body.length && body.length <= LARGEST_FORM)
        scan_form(secrets, body, scan);
}

// A column named `key` is too common to count. A value of several lines is also added line by line, since a
// file may indent them.
static void scan_file_member(Secrets *secrets, Slice name, Slice value) {
    scan_listed(secrets, name, value);
    scan_url_password(secrets, value);
    if (name_ends_in(name, (const char *[]){"token", NULL}))
        scan_key(secrets, name, value);
    if (!memchr(value.data, '\n', value.length) || !name_confirms_secret(name, value))
        return;
    g_autofree char *text = g_strndup(value.data, value.length);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        secrets_add(secrets, g_strstrip(*line));
}

void secrets_scan_json(Secrets *secrets, Slice text) {
    scan_json_members(secrets, text, scan_file_member);
}

// Matches every string literal, so that none is searched as code. `name` is set for one that is the whole
// value in `name = "…"`, `["name"] = "…"`, `name = os.getenv "X" or "…"` or `ration.secret "…"`.
#define LITERAL_PATTERN                                                                                      \
    "(?J)(?:(?:\\b(?<name>\\w++)(?:\\s*<const>)?|\\[[\"'](?<name>[\\w-]++)[\"']\\])\\s*=\\s*"                \
    "(?:os\\.getenv\\W+\\w+[\"')\\s]+or\\s+)?|\\bration\\.(?<name>secret)[\\s(]*)?"                          \
    "(?|\"(?<value>(?:[^\"\\\\\\n]++|\\\\.)*+)\"|'(?<value>(?:[^'\\\\\\n]++|\\\\.)*+)'|\\[\\[(?<value>(?s:." \
    "*?))\\]\\])"                                                                                            \
    "(?<suffix>\\s*\\.\\.)?"

void secrets_scan_script(Secrets *secrets, Slice source) {
    for (Slice word = {0}; find_random_word(source, &word);)
        g_hash_table_add(secrets->script_words, g_strndup(word.data, word.length));
    g_autoptr(GRegex) pattern = g_regex_new(LITERAL_PATTERN, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match_full(pattern, source.data, (gssize)source.length, 0, 0, &match, NULL);
         g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch_named(match, "name");
        g_autofree char *value = g_match_info_fetch_named(match, "value");
        g_autofree char *suffix = g_match_info_fetch_named(match, "suffix");
        if (strstr(value, "${") || strstr(value, "%s") || (suffix && *suffix))
            continue;
        scan_file_member(secrets, slice_from_string(name ? name : ""), slice_from_string(value));
        scan_query(secrets, value, scan_listed);
    }
}
