#include "paging/pager.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/json/scan.h"
#include "format/json/write.h"
#include "paging/last_page.h"
#include "paging/parts.h"
#include "paging/row_collector.h"
#include "paging/split.h"

enum { MAX_EMPTY_PAGES = 100 }; // in a row

// The minimum overlap of two pages that is not treated as coincidence.
enum { MIN_OVERLAP_ROWS = 4 };

// The iteration state for the pages of one part of the split.
typedef struct {
    GString *arguments; // of the next request
    char *url;          // of the next request, if the provider gave one
    int64_t page_count; // read so far
    int64_t end_offset; // rows of the query before the next page; may be COUNT_UNKNOWN
    int64_t total;      // as last stated; may be COUNT_UNKNOWN
    int64_t min_total;  // of those stated
    bool has_all_pages; // it started at the query's first row
    Hints first_hints;
    GString *first_rows; // for numbered pages, until the second page arrives
    int empty_page_count;
    GHashTable *seen_digests; // digests of the page tokens followed and the pages read
} PartIterator;

struct Pager {
    const Operation *operation;
    RowCollector *collector;
    PartJoiner *joiner;   // NULL while there is only one part
    GQueue pending_parts; // of GString: the arguments of the later parts, in order; not yet split
    PartIterator part;    // `arguments` is NULL once the iteration has ended
};

static void end_part(PartIterator *part) {
    if (part->arguments)
        g_string_free(part->arguments, true);
    if (part->first_rows)
        g_string_free(part->first_rows, true);
    hints_clear(&part->first_hints);
    g_free(part->url);
    g_clear_pointer(&part->seen_digests, g_hash_table_unref);
    *part = (PartIterator){0};
}

static void begin_next_part(Pager *pager) {
    end_part(&pager->part);
    GString *arguments = g_queue_pop_head(&pager->pending_parts);
    if (!arguments)
        return;
    for (GString *remainder; (remainder = split_cut(pager->operation, arguments));)
        g_queue_push_head(&pager->pending_parts, remainder);
    if (!pager->joiner && pager->pending_parts.length > 0)
        pager->joiner = part_joiner_new(pager->operation->split);
    if (pager->joiner)
        part_joiner_start_part(pager->joiner);
    row_collector_start_query(pager->collector);
    int64_t start = page_get_start_offset(pager->operation, slice_from_buffer(arguments));
    pager->part =
        (PartIterator){.arguments = arguments,
                       .end_offset = start,
                       .total = COUNT_UNKNOWN,
                       .min_total = COUNT_UNKNOWN,
                       .has_all_pages = start == 0,
                       .seen_digests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

// Attributes `cause` to `operation` and moves it to `*error`. Returns false.
static bool fail_with_operation(const Operation *operation, Error *cause, Error **error) {
    error_set_operation(cause, operation->provider->name, operation->name);
    return error_propagate(error, cause);
}

static bool check_start(const Pager *pager, Slice arguments, const TrimOptions *trim, Error **error) {
    if (trim->max_bytes || trim->offset)
        return fail(error, ERROR_INVALID_INPUT,
                    "the options `max_bytes` and `offset` trim one reply; across pages, use `max_rows`");
    if (pager->pending_parts.length > 0 && page_get_start_offset(pager->operation, arguments) != 0)
        return fail(error, ERROR_INVALID_INPUT,
                    "this call is fetched in parts, and `%s` would skip rows of each; leave it out",
                    pager->operation->pages->param);
    return true;
}

Pager *pager_new(const Operation *operation, Slice arguments, const TrimOptions *trim, Time now,
                 Error **error) {
    arguments = arguments.length > 0 ? arguments : slice_from_string("{}");
    Error *cause = NULL;
    g_autoptr(GString) prepared = text_copy(arguments);
    if (!split_prepare(operation, prepared, now, &cause)) {
        fail_with_operation(operation, cause, error);
        return NULL;
    }
    Pager *pager = g_new0(Pager, 1);
    pager->operation = operation;
    pager->collector = row_collector_new(trim, operation->pages ? operation->pages->key : NULL);
    g_queue_push_head(&pager->pending_parts, g_steal_pointer(&prepared));
    begin_next_part(pager);
    if (check_start(pager, arguments, trim, &cause))
        return pager;
    pager_free(pager);
    fail_with_operation(operation, cause, error);
    return NULL;
}

void pager_free(Pager *pager) {
    if (!pager)
        return;
    end_part(&pager->part);
    for (GString *arguments; (arguments = g_queue_pop_head(&pager->pending_parts));)
        g_string_free(arguments, true);
    row_collector_free(pager->collector);
    part_joiner_free(pager->joiner);
    g_free(pager);
}

bool pager_get_next_request(Pager *pager, CallRequest *request) {
    if (!pager->part.arguments)
        return false;
    *request = (CallRequest){.operation = pager->operation,
                             .url = pager->part.url,
                             .arguments = slice_from_buffer(pager->part.arguments)};
    return true;
}

// Returns false if `part` has seen `bytes` before.
static bool add_seen_digest(PartIterator *part, Slice bytes) {
    return g_hash_table_add(
        part->seen_digests,
        g_compute_checksum_for_data(G_CHECKSUM_MD5, (const guchar *)bytes.data, bytes.length));
}

// Whether the array `second` starts with all but the first `shift` rows of the array `first`.
static bool is_shifted_copy(Slice first, Slice second, int shift) {
    JsonCursor expected = json_iterate(first), actual = json_iterate(second);
    int index = 0;
    for (; json_next(&expected); index++)
        if (index >= shift && !(json_next(&actual) && slice_equal(expected.value, actual.value)))
            return false;
    return index - shift >= MIN_OVERLAP_ROWS;
}

// A provider that treats the page number as an offset advances by only one or two rows.
static bool check_overlap(PartIterator *part, const Pages *pages, const Page *page, Error **error) {
    if (pages->style == PAGES_NUMBER && !pages->is_text && part->page_count == 0)
        part->first_rows = text_copy(page->content);
    if (part->page_count != 1 || !part->first_rows)
        return true;
    g_autoptr(GString) first_rows = g_steal_pointer(&part->first_rows);
    if (is_shifted_copy(slice_from_buffer(first_rows), page->content, 1) ||
        is_shifted_copy(slice_from_buffer(first_rows), page->content, 2))
        return fail(error, ERROR_BAD_RESPONSE,
                    "page 2 repeats most of page 1; if `%s` counts rows, name it in `pages.offset`",
                    pages->param);
    return true;
}

static bool check_progress(PartIterator *part, const Pages *pages, const Page *page, Slice next,
                           Error **error) {
    int64_t page_number = part->page_count + 1;
    // Text chunks may legitimately repeat; with page tokens, a repeated token reveals a loop instead.
    bool may_repeat = page->row_count == 0 || (pages->is_text && !pages_are_counted(pages));
    if (!may_repeat && !add_seen_digest(part, page->content))
        return fail(error, ERROR_BAD_RESPONSE,
                    "page %" PRId64 " repeats an earlier one; check that the provider pages as `pages` says",
                    page_number);
    if (next.length > 0 && !add_seen_digest(part, next))
        return fail(error, ERROR_BAD_RESPONSE, "paging loops: page %" PRId64 " leads to a page already read",
                    page_number);
    part->empty_page_count = page->row_count == 0 ? part->empty_page_count + 1 : 0;
    if (next.length > 0 && part->empty_page_count == MAX_EMPTY_PAGES)
        return fail(error, ERROR_BAD_RESPONSE,
                    "%d pages in a row were empty, but had a next page; narrow the query", MAX_EMPTY_PAGES);
    return check_overlap(part, pages, page, error);
}

static bool check_total(PartIterator *part, const Pages *pages, const Page *page, Error **error) {
    int64_t previous_total = part->total;
    if (page->total != COUNT_UNKNOWN)
        part->total = page->total;
    // Some providers count only for the first page, and write 0 on the others.
    if (previous_total == COUNT_UNKNOWN || (part->total < part->min_total && part->total >= page->row_count))
        part->min_total = part->total;
    if (pages->total && part->total == COUNT_UNKNOWN && page->row_count > 0)
        return fail(error, ERROR_BAD_RESPONSE, "the reply has no `%s`; check `pages.total`", pages->total);
    bool has_shrunk = part->total < previous_total;
    bool may_repeat = previous_total != COUNT_UNKNOWN && part->total > previous_total && !pages->key;
    if (pages_are_counted(pages) && (has_shrunk || may_repeat))
        return fail(error, ERROR_BAD_RESPONSE,
                    "the total went from %" PRId64 " to %" PRId64 " between pages, so rows may be %s",
                    previous_total, part->total,
                    has_shrunk ? "missing; run it again" : "repeated; run it again or set `pages.key`");
    return true;
}

// Rows added during pagination may be missing, but every row that existed throughout must have been received.
static bool check_row_total(const Pager *pager, const Page *page, Error **error) {
    const PartIterator *part = &pager->part;
    int64_t duplicate_count = row_collector_get_duplicate_count(pager->collector);
    if (page->end_offset == COUNT_UNKNOWN || page->end_offset - duplicate_count >= part->min_total)
        return true;
    const char *path = pager->operation->pages->total;
    if (page->end_offset < part->min_total)
        return fail(error, ERROR_RESULT_TOO_LARGE,
                    "the provider stopped after %" PRId64 " of %" PRId64
                    " rows, as `%s` counts them; check `pages`, or narrow the query",
                    page->end_offset, part->min_total, path);
    return fail(error, ERROR_BAD_RESPONSE,
                "only %" PRId64 " distinct rows came of the %" PRId64
                " that `%s` counts, since rows moved between pages; "
                "ask for a stable order, or run it again",
                page->end_offset - duplicate_count, part->min_total, path);
}

// Verifies that a page without a next token is the last. If one more request can decide that, appends its
// position to `next` instead.
static bool verify_end(const Pager *pager, const Response *response, const Page *page, GString *next,
                       Error **error) {
    const PartIterator *part = &pager->part;
    const Pages *pages = pager->operation->pages;
    bool is_counted = pages && pages_are_counted(pages),
         is_past_end = is_counted && page->row_count == 0 && part->page_count > 0;
    int64_t page_count = part->has_all_pages && page->end_offset != COUNT_UNKNOWN
                             ? part->page_count + !is_past_end
                             : COUNT_UNKNOWN;
    LastPage last = {pager->operation,
                     slice_from_buffer(part->arguments),
                     response,
                     page,
                     page_count,
                     .is_first = part->page_count == 0 && part->has_all_pages,
                     .first_hints = &part->first_hints};
    bool has_reached_total = is_counted && page->row_count > 0 && page->end_offset == page->total;
    if (!last_page_verify(&last, has_reached_total ? NULL : error))
        return has_reached_total &&
               page_write_next_position(pager->operation, last.arguments, page, next, error);
    return check_row_total(pager, page, error);
}

// Whether the caller requests rows beyond the provider's result cap. A total equal to the cap may mean "or
// more".
static bool is_capped(const Pager *pager, const Page *page) {
    int64_t cap = pager->operation->pages->result_cap;
    int64_t rows_below_cap = cap - MAX(pager->part.end_offset, 0);
    return cap > 0 && MAX(page->total, page->end_offset) >= cap &&
           row_collector_get_remaining(pager->collector) > (size_t)MAX(rows_below_cap, 0);
}

// Restarts the part as two halves, which is possible only before any of its rows have been returned.
static bool halve_part(Pager *pager, Error **error) {
    PartIterator *part = &pager->part;
    GString *remainder = part->page_count == 0 && part->end_offset == 0
                             ? split_halve(pager->operation, part->arguments)
                             : NULL;
    if (!remainder)
        return fail(
            error, ERROR_RESULT_TOO_LARGE,
            "the query reaches the provider's cap of %" PRId64 " rows; narrow it%s, or set `max_rows`",
            pager->operation->pages->result_cap, pager->operation->split ? " (a range of dates may do)" : "");
    g_queue_push_head(&pager->pending_parts, remainder);
    g_queue_push_head(&pager->pending_parts, g_steal_pointer(&part->arguments));
    begin_next_part(pager);
    return true;
}

static void advance_to_next_page(PartIterator *part, const Pages *pages, const Page *page, Slice next) {
    part->page_count++;
    part->end_offset = page->end_offset;
    if (!pages->param) {
        g_free(part->url);
        part->url = json_to_text(next);
        return;
    }
    g_autoptr(GString) previous_arguments = part->arguments;
    part->arguments = g_string_new(NULL);
    json_write_with_member(part->arguments, slice_from_buffer(previous_arguments), pages->param, next);
}

static bool accept_page(Pager *pager, const Response *response, Slice *out, Error **error) {
    const Pages *pages = pager->operation->pages;
    PartIterator *part = &pager->part;
    g_autoptr(GString) next = g_string_new(NULL);
    Page page = {.content = response->body};
    if (response->is_placeholder) {
        *out = slice_from_string("[\"" PLACEHOLDER_MARKER "\"]");
        begin_next_part(pager);
        return true;
    }
    if (pages) {
        if (!page_read(pager->operation, slice_from_buffer(part->arguments), response, part->end_offset,
                       &page, next, error))
            return false;
        if (is_capped(pager, &page)) {
            *out = slice_from_string("[]");
            return halve_part(pager, error);
        }
        if (!page_check_reject_rules(pages, response, error) ||
            !check_progress(part, pages, &page, slice_from_buffer(next), error) ||
            !check_total(part, pages, &page, error))
            return false;
    }
    Slice content = page.content;
    if (!row_collector_add_page(pager->collector, response, &content, next->len == 0, out, error) ||
        (pager->joiner && !part_joiner_add_page(pager->joiner, response, out, error)))
        return false;
    if (!pages) {
        bool has_rows = response->is_json && json_get_kind(content) != JSON_STRING;
        int64_t row_count = has_rows ? (int64_t)json_count(content) : 1;
        page = (Page){content, content, row_count, COUNT_UNKNOWN, has_rows ? row_count : COUNT_UNKNOWN};
    }
    if (next->len == 0 && row_collector_get_remaining(pager->collector) > 0 &&
        !verify_end(pager, response, &page, next, error))
        return false;
    if (next->len > 0 && part->page_count == 0)
        part->first_hints =
            hints_find(pager->operation, slice_from_buffer(part->arguments), response, page.location);
    if (row_collector_get_remaining(pager->collector) == 0)
        end_part(part);
    else if (pages && next->len > 0)
        advance_to_next_page(part, pages, &page, slice_from_buffer(next));
    else
        begin_next_part(pager);
    return true;
}

bool pager_accept_response(Pager *pager, const Response *response, Slice *page, Error **error) {
    Error *cause = NULL;
    if (accept_page(pager, response, page, &cause))
        return true;
    end_part(&pager->part);
    return fail_with_operation(pager->operation, cause, error);
}
