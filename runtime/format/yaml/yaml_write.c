// Converts JSON text to YAML text with libyaml's emitter.
#include "base/system/memory.h"
#include "format/yaml/yaml.h"

#include <yaml.h>

#include "format/json/scan.h"

static int append_output(void *out, unsigned char *bytes, size_t length) {
    g_string_append_len(out, (const char *)bytes, (gssize)length);
    return true;
}

// Conservative, since other YAML parsers read more unquoted scalars as booleans, numbers or dates than this
// one.
static bool can_emit_plain(const GString *text) {
    static const char *const RESERVED[] = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"};
    for (size_t i = 0; i < G_N_ELEMENTS(RESERVED); i++)
        if (g_ascii_strcasecmp(text->str, RESERVED[i]) == 0)
            return false;
    if (strstr(text->str, YAML_NBSP))
        return false;
    return g_ascii_isalpha(*text->str) || *text->str == '/' || *text->str == '_' ||
           (guchar)*text->str >= 0x80;
}

static bool emit_scalar(yaml_emitter_t *emitter, Slice value) {
    g_autoptr(GString) text = g_string_new(NULL);
    json_append_text(text, value);
    bool is_plain = json_get_kind(value) != JSON_STRING || can_emit_plain(text);
    yaml_event_t event;
    return yaml_scalar_event_initialize(
               &event, NULL, NULL, (yaml_char_t *)text->str, (int)text->len, true, true,
               is_plain && !strchr(text->str, '\n') ? YAML_PLAIN_SCALAR_STYLE
                                                    : YAML_DOUBLE_QUOTED_SCALAR_STYLE) &&
           yaml_emitter_emit(emitter, &event);
}

static bool emit_value(yaml_emitter_t *emitter, Slice value, int depth) {
    bool is_map = json_get_kind(value) == JSON_OBJECT;
    if (depth > YAML_MAX_DEPTH)
        return false;
    if (!is_map && json_get_kind(value) != JSON_ARRAY)
        return emit_scalar(emitter, value);
    yaml_event_t start = {.type = is_map ? YAML_MAPPING_START_EVENT : YAML_SEQUENCE_START_EVENT};
    yaml_event_t end = {.type = is_map ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT};
    if (!yaml_emitter_emit(emitter, &start))
        return false;
    for (JsonCursor item = json_iterate(value); json_next(&item);)
        if ((is_map && !emit_scalar(emitter, item.key)) || !emit_value(emitter, item.value, depth + 1))
            return false;
    return yaml_emitter_emit(emitter, &end);
}

static bool emit_document(yaml_emitter_t *emitter, Slice value) {
    yaml_event_t stream = {.type = YAML_STREAM_START_EVENT, .data.stream_start.encoding = YAML_UTF8_ENCODING};
    yaml_event_t start = {.type = YAML_DOCUMENT_START_EVENT, .data.document_start.implicit = true};
    yaml_event_t end = {.type = YAML_DOCUMENT_END_EVENT, .data.document_end.implicit = true};
    return yaml_emitter_emit(emitter, &stream) && yaml_emitter_emit(emitter, &start) &&
           emit_value(emitter, value, 0) && yaml_emitter_emit(emitter, &end);
}

bool yaml_write(GString *out, Slice value, Error **error) {
    yaml_emitter_t emitter;
    if (!yaml_emitter_initialize(&emitter))
        memory_exit_exhausted();
    yaml_emitter_set_output(&emitter, append_output, out);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);
    bool is_written = value.length <= YAML_MAX_BYTES && emit_document(&emitter, value);
    yaml_emitter_delete(&emitter);
    return is_written ||
           fail(error, ERROR_INVALID_INPUT, "YAML holds only UTF-8 text, up to %d levels and %d MB",
                YAML_MAX_DEPTH, YAML_MAX_BYTES >> 20);
}
