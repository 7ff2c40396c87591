// Parses an operation's `pages` and `split` settings; docs/paging.md describes the keys. An omitted field is
// NULL or 0.
#pragma once

#include "base/day.h"
#include "config/provider.h"
#include "format/yaml/yaml.h"

typedef enum {
    PAGES_ONE,    // `items` or `text` alone
    PAGES_CURSOR, // {next, param}
    PAGES_URL,    // {next}
    PAGES_LINK,   // {link: true}
    PAGES_OFFSET, // {offset}
    PAGES_NUMBER, // {page}
} PageStyle;

// A path, and the values that match there. "*" matches any value but null, false, "", [] and {}.
typedef struct {
    char *path;
    GStrv values;
} Condition;

// An entry of `reject`.
typedef struct {
    GArray *conditions; // of Condition, all of which must match
    char *hint;
} RejectRule;

struct Pages {
    PageStyle style;
    char *content; // the path of the rows or the text; NULL means the entire response
    bool is_text;
    char *next;
    char *param;   // the argument that takes the cursor, offset or page number
    int64_t first; // offset or page number
    char *total;
    char *has_more_path;
    char *key; // within a row
    int64_t result_cap;
    GStrv ignore;         // paths and header names that are not about paging
    GArray *reject_rules; // of RejectRule
};

typedef struct {
    enum { EDGE_NONE, EDGE_FIXED, EDGE_FROM_TODAY, EDGE_FROM_START } kind;
    Day day;
} DateEdge;

typedef enum {
    BOUND_DATES,  // {from, to}
    BOUND_LIST,   // {arg, max}
    BOUND_NUMBER, // {arg, at_most}
    BOUND_CHOICE, // {arg, one_of}
} BoundKind;

// A constraint on the arguments of one call.
typedef struct {
    BoundKind kind;
    char *arg;            // for BOUND_DATES, the start date's argument
    int64_t max;          // days, items or the number itself
    bool is_unsplittable; // the parts' results cannot be combined
    GStrv choices;

    char *to;
    int64_t min_days;                  // of a part
    DateEdge default_from, default_to; // the provider's defaults for omitted dates
    char *extended_range_argument;     // if this argument is set, `extended_range_days` is the max
    int64_t extended_range_days;
    DateEdge earliest, latest;
    char *hint;      // for a date before `earliest`
    GTimeZone *zone; // defines today; NULL means UTC
    bool newest_first;
} Bound;

enum { HEADER_LINES_UNSET = -1 };

struct Split {
    GStrv invariant_paths; // paths whose values must be equal in all parts
    int64_t header_lines;  // of each part of a text, or HEADER_LINES_UNSET
    guint count;
    Bound bounds[];
};

Pages *pages_read(const YamlNode *node, Error **error);

// `node` is one bound or a list of them.
Split *split_read(const YamlNode *node, Error **error);

// All accept NULL. Pages is reference-counted: release each reference with pages_free.
Pages *pages_ref(Pages *pages);
void pages_free(Pages *pages);
void split_free(Split *split);
