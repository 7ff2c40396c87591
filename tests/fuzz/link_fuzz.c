// A link's target is what stands between angle brackets, and no quoted text passes for a link or hides one.
#include "fuzz.h"

#include "net/link_header.h"

static void fuzz(Slice input) {
    Slice target;
    if (link_header_find(input, "next", &target)) {
        assert_within((Slice){target.data - 1, target.length + 2}, input);
        g_assert_true(target.data[-1] == '<' && target.data[target.length] == '>');
        g_assert_null(memchr(target.data, '\n', target.length));
    }

    g_autofree char *title = take_line(&input);
    g_autoptr(GString) header = g_string_new("Link: </1>; title=");
    append_quoted(header, title);
    append_quoted(g_string_append(header, "; rel=prev, </3>; title="), title);
    g_string_append(header, "; rel=\"last next\"\r\n");
    g_assert_true(link_header_find(slice_from_buffer(header), "next", &target));
    assert_same(target, slice_from_string("/3"));
    g_assert_false(link_header_find(slice_from_buffer(header), "first", &target));
}
