#include "secrets/needles.h"

#include <assert.h>
#include <stdint.h>

#include "base/text.h"

// For so few, memmem rules a text out sooner than the index does.
enum { FEW = 24, FILTER_BITS = 14 };

struct Needles {
    GPtrArray *list;
    GHashTable *values;  // by needle
    GHashTable *lengths; // by start: a GSList of those that its needles have, longest first
    size_t max_length;
    uint8_t filter[(1 << FILTER_BITS) / 8]; // spares most places in a text the table
};

Needles *needles_new(void) {
    Needles *needles = g_new0(Needles, 1);
    needles->list = g_ptr_array_new_with_free_func(g_free);
    needles->values = g_hash_table_new(g_str_hash, g_str_equal);
    needles->lengths = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_slist_free);
    return needles;
}

void needles_free(Needles *needles) {
    g_hash_table_unref(needles->lengths);
    g_hash_table_unref(needles->values);
    g_ptr_array_unref(needles->list);
    g_free(needles);
}

// A hash of the first bytes, which every needle has.
static uint32_t start_of(const char *text) {
    uint64_t bytes = 0;
    memcpy(&bytes, text, SHORTEST_NEEDLE);
    return (uint32_t)(bytes * UINT64_C(0x9E3779B97F4A7C15) >> 32);
}

static uint32_t filter_bit(uint32_t start) {
    return start >> (32 - FILTER_BITS);
}

static int longest_first(const void *one, const void *other) {
    return GPOINTER_TO_INT(other) - GPOINTER_TO_INT(one);
}

void needles_add(Needles *needles, const char *needle, void *value) {
    assert(value && strlen(needle) >= SHORTEST_NEEDLE);
    if (needles_get(needles, needle))
        return;
    char *copy = g_strdup(needle);
    needles->max_length = MAX(needles->max_length, strlen(needle));
    g_ptr_array_add(needles->list, copy);
    g_hash_table_insert(needles->values, copy, value);

    uint32_t start = start_of(needle), bit = filter_bit(start);
    needles->filter[bit / 8] |= 1 << bit % 8;
    void *lengths = NULL, *length = GINT_TO_POINTER(strlen(needle));
    g_hash_table_steal_extended(needles->lengths, GUINT_TO_POINTER(start), NULL, &lengths);
    if (!g_slist_find(lengths, length))
        lengths = g_slist_insert_sorted(lengths, length, longest_first);
    g_hash_table_insert(needles->lengths, GUINT_TO_POINTER(start), lengths);
}

void *needles_get(const Needles *needles, const char *needle) {
    return g_hash_table_lookup(needles->values, needle);
}

const GPtrArray *needles_list(const Needles *needles) {
    return needles->list;
}

size_t needles_get_max_length(const Needles *needles) {
    return needles->max_length;
}

// The longest needle that is a prefix of `text`. Its `value` is NULL if there is none.
static NeedleMatch match_prefix(const Needles *needles, Slice text) {
    uint32_t start = start_of(text.data), bit = filter_bit(start);
    if (!(needles->filter[bit / 8] >> bit % 8 & 1))
        return (NeedleMatch){0};
    for (const GSList *each = g_hash_table_lookup(needles->lengths, GUINT_TO_POINTER(start)); each;
         each = each->next) {
        size_t length = GPOINTER_TO_INT(each->data);
        g_autofree char *prefix = length <= text.length ? g_strndup(text.data, length) : NULL;
        void *value = prefix && strlen(prefix) == length ? needles_get(needles, prefix) : NULL;
        if (value)
            return (NeedleMatch){{text.data, length}, value};
    }
    return (NeedleMatch){0};
}

static bool may_occur(const Needles *needles, Slice text) {
    for (guint i = 0; i < needles->list->len; i++)
        if (needles->list->len > FEW || text_find(text, slice_from_string(needles->list->pdata[i])))
            return true;
    return false;
}

bool needles_next(const Needles *needles, Slice text, NeedleMatch *match) {
    if (match->value)
        text = slice_from_range(slice_end(match->text), slice_end(text));
    else if (!may_occur(needles, text))
        return false;
    for (; text.length >= SHORTEST_NEEDLE; text.data++, text.length--) {
        NeedleMatch found = match_prefix(needles, text);
        if (found.value) {
            *match = found;
            return true;
        }
    }
    return false;
}

bool needles_replace(const Needles *needles, GString *text, NeedleWriter *write, void *data) {
    g_autoptr(GString) out = NULL;
    const char *rest = text->str;
    for (NeedleMatch match = {0}; needles_next(needles, slice_from_buffer(text), &match);
         rest = slice_end(match.text)) {
        out = out ? out : g_string_sized_new(text->len);
        slice_append(out, slice_from_range(rest, match.text.data));
        write(data, match, out);
    }
    if (!out)
        return false;
    slice_append(out, slice_from_range(rest, text->str + text->len));
    bool has_changed = !g_string_equal(out, text);
    slice_append(g_string_truncate(text, 0), slice_from_buffer(out));
    return has_changed;
}
