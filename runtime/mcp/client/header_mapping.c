#include "mcp/client/header_mapping.h"

#include "base/text.h"
#include "mcp/mcp_message.h"

#define ANNOTATION_KEY "x-mcp-header"

typedef struct {
    char *header;
    GStrv keys; // the path of the argument
} HeaderMapping;

static void header_mapping_free(void *data) {
    HeaderMapping *mapping = data;
    g_free(mapping->header);
    g_strfreev(mapping->keys);
    g_free(mapping);
}

static bool is_primitive_type(Slice type) {
    if (json_get_kind(type) != JSON_ARRAY)
        return json_string_is(type, "string") || json_string_is(type, "integer") ||
               json_string_is(type, "boolean");
    for (JsonCursor item = json_iterate(type); json_next(&item);)
        if (!json_string_is(item.value, "null") && !is_primitive_type(item.value))
            return false;
    return true;
}

static bool add_mapping(GPtrArray *mappings, Slice schema, Slice annotation, GPtrArray *keys) {
    Slice type;
    if (!keys || !keys->len || json_get_kind(annotation) != JSON_STRING ||
        !json_get_member(schema, "type", &type) || !is_primitive_type(type))
        return false;
    g_autofree char *name = json_to_text(annotation);
    if (!text_is_header_name(name))
        return false;
    HeaderMapping *mapping = g_new(HeaderMapping, 1);
    *mapping = (HeaderMapping){g_strconcat("Mcp-Param-", name, NULL), g_strdupv((GStrv)keys->pdata)};
    g_ptr_array_add(mappings, mapping);
    for (guint i = 0; i + 1 < mappings->len; i++)
        if (g_ascii_strcasecmp(((HeaderMapping *)mappings->pdata[i])->header, mapping->header) == 0)
            return false;
    return true;
}

static bool collect_mappings(GPtrArray *mappings, Slice schema, GPtrArray *keys);

static bool collect_property_mappings(GPtrArray *mappings, Slice properties, GPtrArray *keys) {
    bool ok = true;
    for (JsonCursor property = json_iterate(properties); ok && property.in_object && json_next(&property);) {
        if (keys)
            g_ptr_array_add(keys, json_to_text(property.key));
        ok = collect_mappings(mappings, property.value, keys);
        if (keys)
            g_ptr_array_remove_index(keys, keys->len - 1);
    }
    return ok;
}

static bool is_data_keyword(Slice key) {
    return json_string_is(key, "default") || json_string_is(key, "const") || json_string_is(key, "enum") ||
           json_string_is(key, "examples");
}

// `keys` is the path of `schema`. It is NULL outside a chain of `properties`, where an annotation is invalid.
static bool collect_mappings(GPtrArray *mappings, Slice schema, GPtrArray *keys) {
    bool ok = true;
    for (JsonCursor member = json_iterate(schema); ok && json_next(&member);) {
        if (member.in_object && json_string_is(member.key, ANNOTATION_KEY))
            ok = add_mapping(mappings, schema, member.value, keys);
        else if (member.in_object && json_string_is(member.key, "properties"))
            ok = collect_property_mappings(mappings, member.value, keys);
        else if (!member.in_object || !is_data_keyword(member.key))
            ok = collect_mappings(mappings, member.value, NULL);
    }
    return ok;
}

bool header_mappings_parse(Slice schema, GPtrArray **mappings) {
    *mappings = NULL;
    if (!text_find(schema, slice_from_string(ANNOTATION_KEY)))
        return true;
    g_autoptr(GPtrArray) keys = g_ptr_array_new_null_terminated(4, g_free, true);
    *mappings = g_ptr_array_new_with_free_func(header_mapping_free);
    return collect_mappings(*mappings, schema, keys);
}

struct curl_slist *header_mappings_apply(const GPtrArray *mappings, Slice arguments,
                                         struct curl_slist *headers) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < mappings->len; i++) {
        const HeaderMapping *mapping = mappings->pdata[i];
        JsonMatch argument = json_follow(arguments, NULL, (const char *const *)mapping->keys);
        if (!argument.found || json_get_kind(argument.value) == JSON_NULL)
            continue;
        json_append_plain_text(g_string_truncate(text, 0), argument.value);
        headers = mcp_message_add_encoded_header(headers, mapping->header, slice_from_buffer(text));
    }
    return headers;
}
