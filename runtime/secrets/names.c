#include "secrets/names.h"

#include "base/text.h"

enum {
    SHORTEST_RANDOM_PART = 12,
    SHORTEST_RANDOM_WORD = 16,
    MIN_UNGUESSABLE_TRANSITIONS = 4,
    MIN_UNGUESSABLE_LENGTH = 24
};

static const char *const SECRET_NAMES[] = {
    "apikey",       "accesskey",       "secretkey", "privatekey",  "appkey",
    "authkey",      "subscriptionkey", "apitoken",  "accesstoken", "authtoken",
    "refreshtoken", "secret",          "password",  "passwd",      NULL};

static bool is_word_start(Slice name, size_t index) {
    const char *at = name.data + index;
    if (index == 0 || !g_ascii_isalpha(at[-1]))
        return true;
    return g_ascii_isupper(*at) &&
           (g_ascii_islower(at[-1]) || (index + 1 < name.length && g_ascii_islower(at[1])));
}

static bool has_ending(Slice name, const char *ending) {
    size_t index = name.length;
    for (size_t remaining = strlen(ending); remaining; remaining--) {
        while (index && !g_ascii_isalpha(name.data[index - 1]))
            index--;
        if (!index || (name.data[--index] | ('a' - 'A')) != ending[remaining - 1])
            return false;
    }
    return is_word_start(name, index);
}

bool name_ends_in(Slice name, const char *const *endings) {
    for (; *endings; endings++)
        if (has_ending(name, *endings))
            return true;
    return false;
}

bool name_equals(Slice name, const char *expected) {
    return name.length == strlen(expected) && g_ascii_strncasecmp(name.data, expected, name.length) == 0;
}

// `authorization` and `cookie` are also the last words of ordinary columns, so they match only a whole name.
bool name_confirms_secret(Slice name, Slice value) {
    return name_ends_in(name, SECRET_NAMES) || name_equals(name, "Authorization") ||
           name_equals(name, "Proxy-Authorization") ||
           (name_equals(name, "Cookie") && text_find(value, slice_from_string("="))) ||
           (name_ends_in(name, (const char *[]){"webhook", "webhookurl", NULL}) &&
            text_find(value, slice_from_string("://")));
}

bool name_may_be_secret(const char *end) {
    static const char ENDINGS[][4] = {"key", "ken", "ret", "ord", "swd", "kie", "ook", "jwt"};
    enum { LOWER_CASE = 'a' - 'A' };
    char ending[4] = {(char)(end[-3] | LOWER_CASE), (char)(end[-2] | LOWER_CASE),
                      (char)(end[-1] | LOWER_CASE)};
    for (size_t i = 0; i < G_N_ELEMENTS(ENDINGS); i++)
        if (memcmp(ENDINGS[i], ending, sizeof ending) == 0)
            return true;
    // "authorization", "webhook_url", and any name before a number.
    return (ending[2] == 'n' && (end[-6] | LOWER_CASE) == 'z') ||
           (ending[2] == 'l' && ((end[-4] | LOWER_CASE) == 'k' || (end[-5] | LOWER_CASE) == 'k')) ||
           g_ascii_isdigit(end[-1]);
}

bool header_is_credential(const char *header) {
    Slice name = {header, strcspn(header, ":")};
    return name_confirms_secret(name, slice_from_string(slice_end(name)));
}

bool header_was_credential(const char *header) {
    static const char *const parts[] = {"auth",   "key",  "token", "secret",
                                        "cookie", "pass", "sig",   "credential"};
    g_autofree char *name = g_strndup(header, strcspn(header, ":"));
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (strcasestr(name, parts[i]))
            return true;
    return false;
}

// An address on a blockchain is a `token` too.
bool value_looks_random(Slice value) {
    g_autofree char *text = g_strndup(value.data, value.length);
    return value.length >= SHORTEST_RANDOM_PART &&
           strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.+/=") == value.length &&
           strpbrk(text, G_CSET_DIGITS) && strpbrk(text, G_CSET_a_2_z G_CSET_A_2_Z) &&
           !g_str_has_prefix(text, "0x");
}

// Words that people make up have a separator every few letters. A UUID's last part is long enough.
static bool has_random_part(Slice word) {
    size_t length = 0, digits = 0;
    for (size_t i = 0; i < word.length; i++) {
        bool goes_on = g_ascii_isalnum(word.data[i]);
        length = goes_on ? length + 1 : 0;
        digits = goes_on ? digits + g_ascii_isdigit(word.data[i]) : 0;
        if (length >= SHORTEST_RANDOM_PART && digits && digits < length)
            return true;
    }
    return false;
}

bool find_random_word(Slice text, Slice *word) {
    const char *end = slice_end(text);
    for (const char *at = word->data ? slice_end(*word) : text.data; at < end; at += at < end) {
        const char *start = at;
        while (at < end && (g_ascii_isalnum(*at) || *at == '-' || *at == '_'))
            at++;
        *word = slice_from_range(start, at);
        if (word->length >= SHORTEST_RANDOM_WORD && memcmp(start, "0x", 2) != 0 && has_random_part(*word))
            return true;
    }
    return false;
}

// "Summer2024Summer2024" passes for a random word, but is short and switches between letters and digits too
// seldom.
bool value_is_guessable(Slice value) {
    for (Slice word = {0}; find_random_word(value, &word);) {
        int transition_count = 0;
        for (size_t i = 1; i < word.length; i++)
            transition_count += g_ascii_isdigit(word.data[i - 1]) != g_ascii_isdigit(word.data[i]);
        if (transition_count >= MIN_UNGUESSABLE_TRANSITIONS || word.length >= MIN_UNGUESSABLE_LENGTH)
            return false;
    }
    return true;
}
