// The module ration.yaml. Values are converted through JSON text, so that ration.json and ration.yaml produce
// the same Lua values.
#include "lua/bindings/yaml.h"

#include "base/system/file.h"
#include "base/system/memory.h"
#include "format/yaml/yaml.h"
#include "lua/bindings/file.h"
#include "lua/bindings/json.h"
#include "lua/errors.h"
#include "secrets/detect.h"

// Copies the scratch buffer to the Lua stack, so that the result survives the next use of that buffer.
static Slice push_scratch_copy(lua_State *L, const GString *scratch) {
    push_slice(L, slice_from_buffer(scratch));
    return to_slice(L, -1);
}

// Lua arguments: (json, keep_nulls).
static int push_json(lua_State *L) {
    json_push_borrowed(L, slice_from_buffer(lua_touserdata(L, 1)), lua_toboolean(L, 2));
    return 1;
}

// Takes ownership of `json`, or of `error` if `json` is NULL.
static int push_document(lua_State *L, GString *json, Error *error, bool keep_nulls) {
    if (!json) {
        if (error->code == ERROR_INVALID_CONFIG) // this is a script's data, not Ration's configuration
            error->code = ERROR_INVALID_INPUT;
        errors_raise(L, error);
    }
    lua_pushcfunction(L, push_json);
    lua_pushlightuserdata(L, json);
    lua_pushboolean(L, keep_nulls);
    int status = lua_pcall(L, 2, 1, 0);
    g_string_free(json, true);
    return status == LUA_OK ? 1 : lua_error(L);
}

static int decode_yaml(lua_State *L) {
    luaL_checkstring(L, 1);
    bool keep_nulls = json_check_flag(L, "nulls");
    Error *error = NULL;
    GString *json = yaml_convert_to_json(to_slice(L, 1), "yaml.decode", &error);
    return push_document(L, json, error, keep_nulls);
}

static int read_file(lua_State *L) {
    const char *path = check_path(L);
    bool keep_nulls = json_check_flag(L, "nulls");
    Error *error = NULL;
    const char *read_path = push_read_path(L, path, READ_RECORDED);
    GString *text = g_string_new(NULL), *json = NULL;
    if (yaml_read_file(read_path, text, &error))
        json = yaml_convert_to_json(slice_from_buffer(text), path, &error);
    else if (!g_file_test(read_path, G_FILE_TEST_EXISTS))
        error->code = ERROR_NOT_FOUND;
    memory_discard_buffer(text);
    if (json)
        secrets_scan_json(vm_get(L)->host.context->secrets, slice_from_buffer(json));
    return push_document(L, json, error, keep_nulls);
}

G_GNUC_NORETURN static void raise_encode_error(lua_State *L, Error *error) {
    error_prefix(error, "yaml.encode: ");
    errors_raise(L, error);
}

static int encode_yaml(lua_State *L) {
    luaL_checkany(L, 1);
    Error *error = NULL;
    size_t non_finite = 0;
    GString *text = vm_reset_scratch(L);
    if (!json_encode_value(L, 1, text, &non_finite, &error))
        raise_encode_error(L, error);
    Slice json = push_scratch_copy(L, text);
    if (!yaml_write(g_string_truncate(text, 0), json, &error))
        raise_encode_error(L, error);
    push_scratch_copy(L, text);
    if (non_finite > 0)
        lua_warning(L, "yaml.encode: wrote null for each NaN or infinite number", false);
    return 1;
}

int luaopen_ration_yaml(lua_State *L) {
    static const luaL_Reg FUNCTIONS[] = {
        {"decode", decode_yaml}, {"encode", encode_yaml}, {"read", read_file}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    json_push_null(L);
    lua_setfield(L, -2, "null");
    return 1;
}
