#include "paging/last_page.h"

#include <inttypes.h>

#include "config/assumed_names.h"
#include "format/json/path.h"
#include "format/json/scan.h"
#include "net/link_header.h"

// Whether `pages` iterates from the last page to the first.
static bool is_backward(const Pages *pages) {
    return (pages->next && hints_is_backward(pages->next)) ||
           (pages->param && hints_is_backward(pages->param));
}

// Whether `pages.more` is false, and is about the direction of the paging.
static bool is_more_false(const Pages *pages, const Response *response) {
    Slice value;
    return pages->has_more_path && json_find(response->body, pages->has_more_path, &value) &&
           json_get_kind(value) == JSON_FALSE &&
           (!hints_is_backward(pages->has_more_path) || is_backward(pages));
}

// Whether the response has the member or header that `pages` follows, and it names no next page.
static bool is_end_explicit(const Pages *pages, const Response *response) {
    Slice value;
    if (pages->style == PAGES_LINK)
        return link_header_find(response->headers, "prev", &value) ||
               link_header_find(response->headers, "first", &value);
    return pages->next && json_find(response->body, pages->next, &value) && !page_is_token(value) &&
           !hints_is_backward(pages->next);
}

// Whether the object that would hold the next URL is there. Its cursors then only describe this page.
static bool has_link_container(const Pages *pages, const Response *response) {
    if (pages->style != PAGES_URL)
        return false;
    JsonMatch match = json_follow(response->body, pages->next, NULL);
    return !match.found && match.step_count > 0 && !path_skip_step(match.missing_step);
}

static bool exceeds_count(const LastPage *last, const Hints *hints, HintKind kind, int64_t count) {
    const Hint *first = last->first_hints ? &last->first_hints->by_kind[kind] : NULL,
               *hint = &hints->by_kind[kind];
    return count != COUNT_UNKNOWN && hint->name && hint->count > count &&
           !(first && first->name && first->count <= count);
}

// HINT_NEXT or HINT_CURSOR if the response has one that `pages` should have followed, or else HINT_END.
static HintKind find_unfollowed_token(const LastPage *last, const Pages *pages, const Hints *hints) {
    const Page *page = last->page;
    bool is_counted = pages_are_counted(pages);
    // After the first page, `pages` is known to advance, and `total` to count more than one page's rows.
    if (is_counted && (page->row_count == 0 || !last->is_first))
        return HINT_END;
    bool has_met_total = !is_counted && pages->total && page->total != COUNT_UNKNOWN &&
                         page->end_offset == page->total &&
                         (!last->is_first || strcasestr(pages->total, "total"));
    bool is_confirmed = has_met_total || is_end_explicit(pages, last->response);
    if (hints->by_kind[HINT_NEXT].name && (last->is_first || !is_confirmed))
        return HINT_NEXT;
    bool may_be_next_cursor = last->is_first && !last->is_single_call && !is_confirmed &&
                              !has_link_container(pages, last->response);
    return hints->by_kind[HINT_CURSOR].name && may_be_next_cursor ? HINT_CURSOR : HINT_END;
}

// The kind of the count that exceeds what was received, or else HINT_END.
static HintKind find_unmet_count(const LastPage *last, const Pages *pages, const Hints *hints) {
    // `pages.total` overrules other counts, unless it is what ended the paging.
    bool has_ended_at_total = pages_are_counted(pages) && last->page->row_count > 0;
    if (last->is_single_call || pages->is_text || (pages->total && !has_ended_at_total))
        return HINT_END;
    if (exceeds_count(last, hints, HINT_ROW_COUNT, last->page->end_offset))
        return HINT_ROW_COUNT;
    return exceeds_count(last, hints, HINT_PAGE_COUNT, last->page_count) ? HINT_PAGE_COUNT : HINT_END;
}

// The kind of the hint that contradicts the end of pagination, or HINT_END.
static HintKind find_contradicting_hint(const LastPage *last, const Pages *pages, const Hints *hints) {
    if (is_backward(pages) && !last->is_first) // the hints are about pages that have been read
        return HINT_END;
    if (hints->by_kind[HINT_MORE].name)
        return HINT_MORE;
    // Pagination by offset or page number can reach the end and still have skipped rows.
    if (hints->by_kind[HINT_END].name || is_more_false(pages, last->response))
        return pages_are_counted(pages) ? find_unmet_count(last, pages, hints) : HINT_END;
    HintKind token = find_unfollowed_token(last, pages, hints);
    return token != HINT_END ? token : find_unmet_count(last, pages, hints);
}

static const char *get_advice(const Pages *pages, HintKind kind, const Hint *hint) {
    if (pages_are_counted(pages))
        return kind == HINT_MORE
                   ? "set `pages.more` to it"
                   : "check `pages.first`, `pages.offset` and `pages.page`, or narrow the query";
    if (kind != HINT_NEXT && kind != HINT_CURSOR)
        return pages->style == PAGES_ONE
                   ? "say how to get the next page with `pages.next`, `link`, `offset` or `page`"
                   : "check how `pages` finds the next page, or narrow the query";
    if (!hint->is_header)
        return "set `pages.next` to the path of the cursor or URL of the next page";
    return g_str_equal(hint->name, "Link")
               ? "set `pages.link: true`"
               : "`pages` follows no header but Link, so count with `pages.page` or loop over :fetch";
}

static Error *create_hint_error(const LastPage *last, const Pages *pages, HintKind kind, const Hint *hint) {
    Error *error = error_new(ERROR_BAD_RESPONSE, "paging ended, but the reply ");
    const char *header = hint->is_header ? "the header " : "";
    if (kind == HINT_MORE)
        error_append(error, "says that there is more in %s`%s`", header, hint->name);
    else if (kind == HINT_ROW_COUNT || kind == HINT_PAGE_COUNT)
        error_append(error, "counts %" PRId64 " %s in %s`%s`, and %" PRId64 " came", hint->count,
                     kind == HINT_ROW_COUNT ? "rows" : "pages", header, hint->name,
                     kind == HINT_ROW_COUNT ? last->page->end_offset : last->page_count);
    else
        error_append(error, "seems to name a next page in %s`%s`", header, hint->name);
    if (pages->next && (kind == HINT_NEXT || kind == HINT_CURSOR))
        error_append(error, ", not `%s`", pages->next);
    error_append(error, "; %s, or list `%s` in `pages.ignore` if it means something else",
                 get_advice(pages, kind, hint), hint->name);
    if (pages->next)
        assumed_names_append_hint(last->operation->provider, pages->next, error);
    return error;
}

static bool has_last_row_member(Slice rows, Slice step) {
    Slice row = {0}, value;
    for (JsonCursor item = json_iterate(rows); json_next(&item);)
        row = item.value;
    return json_get_kind(row) == JSON_OBJECT && json_find(row, step.data, &value);
}

// Whether `pages.next` found nothing, and was meant to take the cursor from a row. Its absence then says
// nothing about further pages.
static bool is_next_in_rows(const LastPage *last, const Pages *pages) {
    const Page *page = last->page;
    if (!pages->next || pages->is_text || page->row_count == 0 || is_more_false(pages, last->response) ||
        (page->total != COUNT_UNKNOWN && page->end_offset >= page->total))
        return false;
    JsonMatch match = json_follow(last->response->body, pages->next, NULL);
    if (match.found || (pages->ignore && g_strv_contains((const char *const *)pages->ignore, pages->next)))
        return false;
    if (match.value.data >= page->content.data && slice_end(match.value) <= slice_end(page->content))
        return true;
    // Such as data[-1].id, or a bare id. A member named "next" is often omitted on the last page.
    Slice step = path_get_last_step(pages->next);
    bool has_subscript = pages->content && g_str_has_prefix(pages->next, pages->content) &&
                         pages->next[strlen(pages->content)] == '[';
    return has_subscript ||
           (last->is_first && !strcasestr(pages->next, "next") && has_last_row_member(page->content, step));
}

bool last_page_verify(const LastPage *last, Error **error) {
    static const Pages SINGLE_PAGE = {.style = PAGES_ONE};
    const Pages *pages = last->operation->pages ? last->operation->pages : &SINGLE_PAGE;
    g_auto(Hints) hints = hints_find(last->operation, last->arguments, last->response, last->page->location);
    HintKind kind = find_contradicting_hint(last, pages, &hints);
    if (!hints.by_kind[HINT_END].name && is_next_in_rows(last, pages)) {
        Error *next_error =
            error_new(ERROR_BAD_RESPONSE,
                      "`pages.next` finds nothing at `%s`, and cannot take a cursor from the last row; "
                      "use `pages.offset` or `pages.page`, or loop over plain calls",
                      pages->next);
        if (kind != HINT_END)
            error_append(next_error, " (`%s` suggests a further page)", hints.by_kind[kind].name);
        return error_propagate(error, next_error);
    }
    return kind == HINT_END ||
           error_propagate(error, create_hint_error(last, pages, kind, &hints.by_kind[kind]));
}
