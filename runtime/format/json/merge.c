#include "format/json/merge.h"

#include "format/json/scan.h"

enum { BASE, OURS, THEIRS, SIDE_COUNT };

typedef struct {
    Slice values[SIDE_COUNT];
} Member;

static bool is_container(Slice value) {
    return value.data && json_get_kind(value) >= JSON_ARRAY;
}

static bool has_members(Slice value) {
    JsonCursor item = json_iterate(value);
    return json_get_kind(value) == JSON_OBJECT && json_next(&item);
}

static bool is_mergeable(Slice base, Slice ours, Slice theirs) {
    if (!is_container(ours) || !is_container(theirs))
        return false;
    return has_members(ours) || has_members(theirs) || (is_container(base) && has_members(base));
}

static void collect_members(GTree *members, Slice container, int side) {
    size_t index = 0;
    for (JsonCursor item = json_iterate(container); json_next(&item);) {
        char *name = item.in_object ? g_strndup(item.key.data, item.key.length)
                                    : g_strdup_printf("\"" JSON_INTEGER_KEY_PREFIX "%zu\"", ++index);
        Member *member = g_tree_lookup(members, name);
        if (member)
            g_free(name);
        else
            g_tree_insert(members, name, member = g_new0(Member, 1));
        member->values[side] = item.value;
    }
}

static int compare_names(const void *a, const void *b, G_GNUC_UNUSED void *data) {
    return strcmp(a, b);
}

static void merge_members(GString *out, const Slice sides[SIDE_COUNT], GString *path,
                          const MergePolicy *policy) {
    g_autoptr(GTree) members = g_tree_new_full(compare_names, NULL, g_free, g_free);
    for (int side = 0; side < SIDE_COUNT; side++)
        if (is_container(sides[side]))
            collect_members(members, sides[side], side);
    size_t start = g_string_append_c(out, '{')->len, path_length = path->len;
    for (GTreeNode *node = g_tree_node_first(members); node; node = g_tree_node_next(node)) {
        const char *name = g_tree_node_key(node);
        const Slice *values = ((const Member *)g_tree_node_value(node))->values;
        size_t member_start = out->len;
        g_string_append_c(g_string_append(g_string_append(out, out->len > start ? "," : ""), name), ':');
        size_t value_start = out->len;
        json_merge(out, values[BASE], values[OURS], values[THEIRS], g_string_append(path, name), policy);
        g_string_truncate(path, path_length);
        if (out->len == value_start)
            g_string_truncate(out, member_start);
    }
    g_string_append_c(out, '}');
}

// Whether `array` has all the items of `base` and then more. Neither has white space.
static bool is_extension(Slice base, Slice array) {
    if (!is_container(base) || !array.data || json_get_kind(array) != JSON_ARRAY ||
        array.length <= base.length)
        return false;
    size_t shared_length = base.length - 1;
    return base.length == 2 ||
           (memcmp(base.data, array.data, shared_length) == 0 && array.data[shared_length] == ',');
}

// Appends `theirs` with the items that only `ours` has added to `base`.
static void merge_appended_items(GString *out, Slice base, Slice ours, Slice theirs) {
    g_autoptr(GHashTable) their_items = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t base_count = json_count(base), index = 0;
    for (JsonCursor item = json_iterate(theirs); json_next(&item);)
        if (++index > base_count)
            g_hash_table_add(their_items, g_strndup(item.value.data, item.value.length));
    slice_append(out, (Slice){theirs.data, theirs.length - 1});
    index = 0;
    for (JsonCursor item = json_iterate(ours); json_next(&item);) {
        g_autofree char *text = ++index > base_count ? g_strndup(item.value.data, item.value.length) : NULL;
        if (text && !g_hash_table_contains(their_items, text))
            g_string_append(g_string_append_c(out, ','), text);
    }
    g_string_append_c(out, ']');
}

void json_merge(GString *out, Slice base, Slice ours, Slice theirs, GString *path,
                const MergePolicy *policy) {
    bool is_only_ours = slice_equal(theirs, base);
    Slice result = theirs;
    if (slice_equal(ours, base)) {
        // `theirs` stands.
    } else if (is_mergeable(base, ours, theirs)) {
        // Even a value that only `ours` changes is descended into, so that `on_change` gets exact paths.
        size_t start = out->len;
        merge_members(out, (const Slice[]){base, ours, theirs}, path, policy);
        if (!is_only_ours)
            return;
        g_string_truncate(out, start);
        result = ours;
    } else if (is_extension(base, ours) && is_extension(base, theirs)) {
        merge_appended_items(out, base, ours, theirs);
        policy->on_change(policy->data, path->str);
        return;
    } else if (is_only_ours || slice_equal(theirs, ours) ||
               !policy->prefers_theirs(policy->data, path->str)) {
        policy->on_change(policy->data, path->str);
        result = ours;
    }
    if (result.data)
        slice_append(out, result);
}
