// ration.http: a call to any URL.
#include "base/text.h"
#include "format/json/scan.h"
#include "lua/bindings/json.h"
#include "lua/bindings/options.h"
#include "lua/bindings/response_binding.h"
#include "lua/errors.h"
#include "lua/task.h"

typedef void AppendValue(GString *out, Slice value);

// Pushes "Name: value" for a member of the JSON form of `headers`.
static void push_header(lua_State *L, const JsonCursor *member, AppendValue *append_value) {
    GString *line = vm_reset_scratch(L);
    json_append_text(line, member->key);
    size_t name_length = line->len;
    if (!text_is_header_name(line->str))
        raise_invalid_input(L, "a header's name can hold only letters, digits and marks such as `-`");
    append_value(g_string_append(line, ": "), member->value);
    if (json_get_kind(member->value) >= JSON_ARRAY || strcspn(line->str, "\r\n") != line->len)
        raise_invalid_input(L, "the header %.*s must be one line of text", (int)name_length, line->str);
    push_slice(L, slice_from_buffer(line));
}

static const char *const *read_headers(lua_State *L, bool sends_json, AppendValue *append_value) {
    lua_getfield(L, 1, "headers");
    if (lua_isnil(L, -1) && !sends_json)
        return NULL;
    push_slice(L, lua_isnil(L, -1) ? slice_from_string("{}") : check_arguments(L, -1, "headers"));
    JsonCursor member = json_iterate(to_slice(L, -1));
    lua_Integer count = 0;
    lua_newtable(L);
    while (json_next(&member)) {
        push_header(L, &member, append_value);
        if (g_ascii_strncasecmp(lua_tostring(L, -1), "Content-Type:", strlen("Content-Type:")) == 0)
            sends_json = false;
        lua_rawseti(L, -2, ++count);
    }
    if (sends_json) {
        lua_pushliteral(L, "Content-Type: application/json");
        lua_rawseti(L, -2, ++count);
    }
    return count ? check_string_list(L, -1, "headers") : NULL;
}

// Returns whether the body is JSON.
static bool read_body(lua_State *L, CallRequest *request) {
    if (lua_getfield(L, 1, "body") == LUA_TSTRING)
        request->body = to_slice(L, -1);
    else if (!lua_isnil(L, -1))
        raise_invalid_input(L, "body must be a string, not %s; `json` takes a table", luaL_typename(L, -1));
    if (lua_getfield(L, 1, "json") == LUA_TNIL)
        return false;
    if (request->body.data)
        raise_invalid_input(L, "give `body` or `json`, not both");
    GString *json = vm_reset_scratch(L);
    Error *error = NULL;
    if (!json_encode_value(L, -1, json, NULL, &error))
        errors_raise(L, error);
    push_slice(L, slice_from_buffer(json));
    request->body = to_slice(L, -1);
    return true;
}

static const char *read_method(lua_State *L, bool has_body) {
    static const char *const METHODS[] = {"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", NULL};
    const char *requested = options_get_string(L, 1, "method");
    if (!requested)
        return has_body ? "POST" : "GET";
    for (const char *const *method = METHODS; *method; method++)
        if (g_ascii_strcasecmp(*method, requested) == 0)
            return *method;
    errors_raise(L, error_append_suggestion(error_new(ERROR_INVALID_INPUT, "unknown method `%s`", requested),
                                            requested, METHODS));
}

static int finish_http(lua_State *L, G_GNUC_UNUSED int status, G_GNUC_UNUSED lua_KContext context) {
    response_binding_push(L, response_binding_check(L));
    response_binding_release(L);
    return 1;
}

static int send_http_request(lua_State *L) {
    static const char *const NAMES[] = {"url",  "method", "headers",    "query", "body",
                                        "json", "safe",   CALL_OPTIONS, NULL};
    CallRequest request = {0};
    if (!lua_istable(L, 1) || lua_gettop(L) > 1)
        raise_invalid_input(L, "ration.http takes one table, such as { url = \"https://example.com\" }");
    options_check(L, 1, NAMES);
    options_read(L, 1, &request);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (!(request.url = options_get_string(L, 1, "url")))
        raise_invalid_input(L, "ration.http needs a `url`");
    bool sends_json = read_body(L, &request);
    request.headers = read_headers(L, sends_json, json_append_text);
    request.sent_headers = read_headers(L, sends_json, json_append_plain_text);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    request.method = read_method(L, request.body.data != NULL);
    if (lua_getfield(L, 1, "safe") > LUA_TBOOLEAN)
        raise_invalid_input(L, "safe must be true or false");
    request.is_idempotent = lua_toboolean(L, -1);
    lua_getfield(L, 1, "query");
    request.arguments = check_arguments(L, -1, "query");
    task_call(L, &request, finish_http);
    return finish_http(L, LUA_OK, 0);
}

void open_http(lua_State *L) {
    lua_pushcfunction(L, send_http_request);
    lua_setfield(L, -2, "http");
}
