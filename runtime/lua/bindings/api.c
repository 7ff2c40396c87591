#include "lua/bindings/api.h"

#include "config/paging.h"
#include "engine/mcp/cached_tools.h"
#include "lua/bindings/json.h"
#include "lua/bindings/options.h"
#include "lua/bindings/response_binding.h"
#include "lua/errors.h"
#include "lua/task.h"
#include "paging/pager.h"

#define OPERATION_CLASS "ration.operation"
#define API_CLASS "ration.api"

static const Operation *check_operation(lua_State *L) {
    const Operation **operation = (const Operation **)luaL_testudata(L, 1, OPERATION_CLASS);
    if (!operation)
        raise_invalid_input(L, "call this with a colon, as in acme.quote:fetch { ... }");
    return *operation;
}

CallRequest api_check_request(lua_State *L) {
    CallRequest request = {.operation = check_operation(L)};
    if (luaL_getmetafield(L, 2, "provider") != LUA_TNIL)
        raise_invalid_input(L, "call an operation with a dot, as in %s.%s { ... }",
                            request.operation->provider->name, request.operation->name);
    lua_settop(L, 3);
    options_parse_call(L, 3, &request);
    request.arguments = check_arguments(L, 2, "the arguments");
    return request;
}

static int finish_call(lua_State *L, G_GNUC_UNUSED int status, G_GNUC_UNUSED lua_KContext context) {
    response_binding_push_data(L, response_binding_check(L));
    response_binding_release(L);
    return 1;
}

static int operation_call(lua_State *L) {
    CallRequest request = api_check_request(L);
    task_call(L, &request, finish_call);
    return finish_call(L, LUA_OK, 0);
}

// The continuation of operation:fetch. The JSON of the arguments is on top of the stack.
static int finish_fetch(lua_State *L, G_GNUC_UNUSED int status, G_GNUC_UNUSED lua_KContext context) {
    const Response *reply = response_binding_check(L);
    Slice arguments = to_slice(L, -1);
    response_binding_push(L, reply);
    GString *next = vm_reset_scratch(L);
    Error *error = NULL;
    if (!reply->is_placeholder && !pages_write_next_token(check_operation(L), arguments, reply, next, &error))
        errors_raise(L, error);
    if (next->len) {
        json_push(L, slice_from_buffer(next), false);
        lua_setfield(L, -2, "next");
    }
    response_binding_release(L);
    return 1;
}

static int operation_fetch(lua_State *L) {
    CallRequest request = api_check_request(L);
    push_slice(L, request.arguments);
    request.arguments = to_slice(L, -1);
    task_call(L, &request, finish_fetch);
    return finish_fetch(L, LUA_OK, 0);
}

static int operation_tostring(lua_State *L) {
    const Operation *operation = check_operation(L);
    lua_pushfstring(L, "%s.%s", operation->provider->name, operation->name);
    return 1;
}

static void push_operation(lua_State *L, const Operation *operation) {
    *(const Operation **)class_push(L, OPERATION_CLASS, sizeof(const Operation *), 0) = operation;
}

// __index of a provider's table. For an MCP provider any name may be a tool; whether it exists is checked
// when it is called.
static int api_index(lua_State *L) {
    const Provider *provider = lua_touserdata(L, lua_upvalueindex(1));
    const Operation *tool =
        lua_type(L, 2) == LUA_TSTRING ? provider_get_tool(provider, lua_tostring(L, 2)) : NULL;
    if (!tool)
        errors_raise(L, provider_create_unknown_operation_error(provider, luaL_tolstring(L, 2, NULL),
                                                                ERROR_INVALID_INPUT));
    push_operation(L, tool);
    lua_pushvalue(L, 2);
    lua_pushvalue(L, -2);
    lua_rawset(L, 1);
    return 1;
}

// Pushes a table of the provider's operations.
static int push_api(lua_State *L, const Provider *provider) {
    lua_createtable(L, 0, (int)provider->operations->len);
    for (guint i = 0; i < provider->operations->len; i++) {
        const Operation *operation = provider->operations->pdata[i];
        push_operation(L, operation);
        lua_setfield(L, -2, operation->name);
    }
    lua_createtable(L, 0, 3);
    set_string(L, "__name", API_CLASS);
    set_string(L, "provider", provider->name);
    lua_pushlightuserdata(L, (void *)provider);
    lua_pushcclosure(L, api_index, 1);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, -2);
    return 1;
}

static const Provider *check_provider(lua_State *L) {
    Error *error = NULL;
    const char *name = check_string_value(L, 1, "the name of a provider");
    const Provider *provider = config_get_provider(vm_get(L)->host.config, name, &error);
    if (!provider)
        errors_raise(L, error);
    return provider;
}

static int get_api(lua_State *L) {
    return push_api(L, check_provider(L));
}

static int push_stored_tools(lua_State *L, const Provider *provider) {
    GString *list = vm_reset_scratch(L);
    tools_write_cached_json(ledger_get_store(vm_get(L)->host.ledger), provider, list);
    json_push(L, slice_from_buffer(list), false);
    return 1;
}

static bool is_option_set(lua_State *L, int options, const char *name) {
    return lua_istable(L, options) && lua_getfield(L, options, name) && lua_toboolean(L, -1);
}

static int list_tools(lua_State *L) {
    static const char *const NAMES[] = {"stored", "refresh", NULL};
    const Provider *provider = check_provider(L);
    lua_settop(L, 2);
    if (!lua_isnil(L, 2))
        options_check(L, 2, NAMES);
    if (!provider->mcp || is_option_set(L, 2, "stored"))
        return push_stored_tools(L, provider);
    CallRequest request = {.operation = provider->tool_list, .refresh = is_option_set(L, 2, "refresh")};
    task_call(L, &request, finish_call);
    return finish_call(L, LUA_OK, 0);
}

static int has_pages(lua_State *L) {
    const Pages *pages = check_operation(L)->pages;
    lua_pushboolean(L, pages && pages->style != PAGES_ONE);
    return 1;
}

static int define_provider(lua_State *L) {
    Error *error = NULL;
    const char *name = check_string_value(L, 1, "the name of a provider");
    if (!lua_istable(L, 2))
        raise_invalid_input(L, "ration.define takes a name and a table like the provider's YAML");
    const char *location = errors_push_source_location(L);
    Slice json = check_arguments(L, 2, "the definition");
    const Provider *provider = config_define_provider(vm_get(L)->host.config, name, json,
                                                      location ? location : "ration.define", &error);
    if (!provider)
        errors_raise(L, error);
    return push_api(L, provider);
}

void open_api(lua_State *L) {
    static const luaL_Reg MEMBERS[] = {
        {"__call", operation_call},
        {"__tostring", operation_tostring},
        {"fetch", operation_fetch},
        {"each", pages_each},
        {"all", pages_all},
        {"text", pages_text},
        {0},
    };
    static const luaL_Reg FUNCTIONS[] = {
        {"api", get_api}, {"define", define_provider}, {"tools", list_tools}, {"has_pages", has_pages}, {0}};
    class_define(L, OPERATION_CLASS, MEMBERS);
    open_pages(L);
    luaL_setfuncs(L, FUNCTIONS, 0);
}
