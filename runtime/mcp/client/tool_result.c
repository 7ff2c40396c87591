#include "mcp/client/tool_result.h"

#include "format/json/write.h"
#include "mcp/mcp_message.h"

ToolResult tool_result_parse(Slice value) {
    ToolResult result = {.json = value, .content = slice_from_string("[]")};
    for (JsonCursor member = json_iterate(value); member.in_object && json_next(&member);) {
        JsonKind kind = json_get_kind(member.value);
        if (json_string_is(member.key, "content") && kind == JSON_ARRAY)
            result.content = member.value;
        else if (json_string_is(member.key, "structuredContent") && kind != JSON_NULL)
            result.structured = member.value;
        else if (json_string_is(member.key, "resultType"))
            result.type = member.value;
        else if (json_string_is(member.key, "isError"))
            result.is_error = kind == JSON_TRUE;
    }
    return result;
}

static bool get_item_text(Slice item, Slice *text) {
    Slice type;
    return json_get_member(item, "type", &type) && json_string_is(type, "text") &&
           json_get_member(item, "text", text);
}

// Accepts only an array or an object: text that is a valid JSON scalar remains text.
static bool parse_json_container(const GString *text, Slice *value) {
    return json_check(slice_from_buffer(text), value, NULL) && json_get_kind(*value) >= JSON_ARRAY;
}

bool tool_result_extract_data(const ToolResult *result, GString *buffer, Slice *data) {
    size_t item_count = 0, text_count = 0;
    Slice text = {0};
    for (JsonCursor item = json_iterate(result->content); json_next(&item); item_count++)
        text_count += get_item_text(item.value, &text);

    if (result->structured.length && text_count < item_count) {
        slice_append(g_string_append(buffer, "{\"content\":"), result->content);
        slice_append(g_string_append(buffer, ",\"structuredContent\":"), result->structured);
        *data = slice_from_buffer(g_string_append_c(buffer, '}'));
    } else if (result->structured.length) {
        *data = result->structured;
    } else if (item_count != 1 || text_count != 1) {
        *data = item_count ? result->content : slice_from_string("null");
    } else {
        json_append_text(buffer, text);
        if (!parse_json_container(buffer, data)) {
            *data = slice_from_buffer(buffer);
            return false;
        }
    }
    return true;
}

// A JSON object under construction. Of members with the same name, only the first is written.
typedef struct {
    GString *out;
    GHashTable *names;
} MergedObject;

static MergedObject merged_object_open(GString *out) {
    return (MergedObject){g_string_append_c(out, '{'),
                          g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

static void merged_object_close(MergedObject *merged) {
    g_string_append_c(merged->out, '}');
    g_hash_table_unref(merged->names);
}

static void add_members(MergedObject *merged, Slice object) {
    for (JsonCursor member = json_iterate(object); member.in_object && json_next(&member);)
        if (json_get_kind(member.value) != JSON_NULL &&
            g_hash_table_add(merged->names, json_to_text(member.key)))
            json_write_member(merged->out, member.key, member.value);
}

// Servers often nest the details in an `error` member.
static void add_error_members(MergedObject *merged, Slice object) {
    Slice inner;
    add_members(merged, object);
    if (json_get_member(object, "error", &inner))
        add_members(merged, inner);
}

static void add_texts(MergedObject *merged, Slice content) {
    g_autoptr(GString) message = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    for (JsonCursor item = json_iterate(content); json_next(&item);) {
        Slice value;
        if (!get_item_text(item.value, &value))
            continue;
        json_append_text(g_string_truncate(text, 0), value);
        if (parse_json_container(text, &value) && json_get_kind(value) == JSON_OBJECT)
            add_error_members(merged, value);
        else
            slice_append(g_string_append(message, message->len ? "\n" : ""), slice_from_buffer(text));
    }
    const char *name = g_hash_table_contains(merged->names, "message") ? "text" : "message";
    if (message->len && g_hash_table_add(merged->names, g_strdup(name))) {
        json_write_key(merged->out, name);
        json_write_string(merged->out, slice_from_buffer(message));
    }
}

void tool_result_write_failure(GString *out, const ToolResult *result) {
    static const char *const ENVELOPE[] = {"content", "structuredContent", "isError", "resultType", "_meta"};
    MergedObject merged = merged_object_open(out);
    for (size_t i = 0; i < G_N_ELEMENTS(ENVELOPE); i++)
        g_hash_table_add(merged.names, g_strdup(ENVELOPE[i]));
    if (result->structured.length)
        add_error_members(&merged, result->structured);
    add_error_members(&merged, result->json);
    add_texts(&merged, result->content);
    merged_object_close(&merged);
}

void tool_result_write_rpc_failure(GString *out, Slice error) {
    MergedObject merged = merged_object_open(out);
    Slice data;
    add_members(&merged, error);
    if (json_get_member(error, "data", &data))
        add_members(&merged, data);
    merged_object_close(&merged);
}

bool tool_failure_parse_code(Slice failure, ErrorCode *out) {
    // A message matches if it starts with the code, as in "not_found: no such company".
    static const char *const PATHS[] = {"code", "data.code", "error", "message"};
    for (size_t i = 0; i < G_N_ELEMENTS(PATHS); i++) {
        Slice value;
        g_autofree char *text = json_find(failure, PATHS[i], &value) ? json_to_text(value) : NULL;
        g_autofree char *name = text ? g_ascii_strdown(text, (gssize)strcspn(text, ":")) : NULL;
        // The codes from outcome_unknown on, and budget_exceeded, are about Ration's own state.
        if (name && error_code_parse(name, out) && *out < ERROR_OUTCOME_UNKNOWN &&
            *out != ERROR_BUDGET_EXCEEDED)
            return true;
    }
    return false;
}

ErrorCode tool_failure_map_rpc_code(Slice failure) {
    Slice value;
    int64_t number = 0;
    if (json_get_member(failure, "code", &value))
        json_parse_integer(value, &number);
    return number == RPC_METHOD_NOT_FOUND || number == RPC_RESOURCE_NOT_FOUND ? ERROR_NOT_FOUND
           : number == RPC_INTERNAL_ERROR                                     ? ERROR_SERVICE_UNAVAILABLE
                                                                              : ERROR_INVALID_INPUT;
}

// Company names contain numbers too ("Fund 2020", "3M"), so a number matches only if it has ten digits, or
// follows "CIK" or another match.
#define CIK_PATTERN                                                                                       \
    "(?:\\bCIKs?\\b[\\s:=#\"'(\\[]*|\\bCIK|\\G(?!^)[\"']?(?:\\s*,|\\s+or|\\s+and)+\\s*[\"']?(?=\\d{4}))(" \
    "\\d{1,10})\\b|\\b(\\d{10})\\b"

static void write_ciks(GString *list, const char *message) {
    g_autoptr(GRegex) pattern = g_regex_new(CIK_PATTERN, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(pattern, message, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        char *cik = g_match_info_fetch(match, g_match_info_get_match_count(match) - 1);
        if (g_hash_table_add(seen, cik))
            json_write_string(g_string_append(list, list->len > 1 ? "," : ""), slice_from_string(cik));
    }
}

void tool_failure_write_with_candidates(GString *out, Slice failure) {
    static const char *const MESSAGE_KEYS[] = {"message", "text", "error"};
    Slice value;
    if (json_get_member(failure, "candidates", &value)) {
        slice_append(out, failure);
        return;
    }
    g_autoptr(GString) message = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(MESSAGE_KEYS); i++)
        if (json_get_member(failure, MESSAGE_KEYS[i], &value))
            json_append_text(g_string_append_c(message, '\n'), value);
    g_autoptr(GString) list = g_string_new("[");
    write_ciks(list, message->str);
    json_write_with_member(out, failure, "candidates", slice_from_buffer(g_string_append_c(list, ']')));
}
