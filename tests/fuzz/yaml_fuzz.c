// A document is refused with its place, or else it is the same after being written and read again.
#include "fuzz.h"

#include "format/yaml/yaml.h"

static void fuzz(Slice input) {
    g_autoptr(Error) error = NULL;
    g_autoptr(YamlNode) tree = yaml_parse(input, "f.yaml", &error);
    if (!tree) {
        g_assert_true(error->code == ERROR_INVALID_CONFIG && g_str_has_prefix(error->message, "f.yaml"));
        return;
    }
    g_autoptr(GString) json = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) json_again = g_string_new(NULL);
    yaml_write_json(json, tree);
    g_assert_true(yaml_write(text, assert_json(slice_from_buffer(json)), NULL));
    g_autoptr(YamlNode) again = yaml_parse(slice_from_buffer(text), "again.yaml", &error);
    if (!again)
        g_error("%s in <%s>", error->message, text->str);
    yaml_write_json(json_again, again);
    assert_same(slice_from_buffer(json_again), slice_from_buffer(json));
}
