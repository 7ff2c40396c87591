#include "lua/bindings/inspect.h"

#include "base/text.h"
#include "config/describe.h"
#include "format/json/scan.h"
#include "lua/bindings/json.h"
#include "lua/bindings/options.h"
#include "lua/errors.h"

static int list_providers(lua_State *L) {
    GStrv names = config_get_provider_names(vm_get(L)->host.config);
    GString *list = vm_reset_scratch(L);
    for (char **name = names; *name; name++)
        g_string_append_len(list, *name, (gssize)strlen(*name) + 1);
    g_strfreev(names);
    lua_newtable(L);
    for (const char *name = list->str; *name; name += strlen(name) + 1) {
        lua_pushstring(L, name);
        lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    }
    return 1;
}

// Lua arguments: (provider name, JSON of its tools).
static int get_provider_description(lua_State *L) {
    Slice tools;
    luaL_argcheck(L, json_check(slice_from_string(luaL_checkstring(L, 2)), &tools, NULL), 2, "not JSON");
    Config *config = vm_get(L)->host.config;
    Error *error = NULL;
    const Provider *provider =
        config_get_provider(config, check_string_value(L, 1, "the name of a provider"), &error);
    if (!provider)
        errors_raise(L, error);
    GString *json = vm_reset_scratch(L);
    describe_provider_with_tools(json, config, provider, tools);
    json_push(L, slice_from_buffer(json), false);
    set_boolean(L, "is_in_files", config_is_provider_in_files(config, provider->name));
    return 1;
}

// Masks secrets in argument 1 before `append` escapes it: a truncated or escaped secret would not match.
static void append_masked(lua_State *L, GString *out, void (*append)(GString *out, Slice text)) {
    Slice text = to_slice(L, 1);
    g_autoptr(GString) buffer = g_string_new(NULL);
    append(out, secrets_mask_output(vm_get(L)->host.context, "a displayed text", text, buffer));
}

static int make_printable(lua_State *L) {
    luaL_checkstring(L, 1);
    GString *output = vm_reset_scratch(L);
    append_masked(L, output, text_append_printable_lines);
    push_slice(L, slice_from_buffer(output));
    return 1;
}

static int truncate_to_width(lua_State *L) {
    luaL_checkstring(L, 1);
    lua_Integer columns = luaL_optinteger(L, 2, LUA_MAXINTEGER);
    size_t width = MAX(columns, 1);
    GString *output = vm_reset_scratch(L);
    append_masked(L, output, text_append_printable);
    if (text_truncate_to_width(slice_from_buffer(output), width).length < output->len)
        g_string_append(
            g_string_truncate(output, text_truncate_to_width(slice_from_buffer(output), width - 1).length),
            "…");
    size_t output_width = text_get_width(slice_from_buffer(output));
    push_slice(L, slice_from_buffer(output));
    lua_pushinteger(L, (lua_Integer)output_width);
    return 2;
}

int luaopen_ration_inspect(lua_State *L) {
    static const luaL_Reg FUNCTIONS[] = {
        {"providers", list_providers},
        {"describe", get_provider_description},
        {"printable", make_printable},
        {"fit", truncate_to_width},
        {0},
    };
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
