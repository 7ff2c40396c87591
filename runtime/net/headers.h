// Reads and writes response header fields, stored as received: "Name: value" lines.
#pragma once

#include <curl/curl.h>

#include "base/slice.h"
#include "base/time.h"

// Iterates over the fields:
//     for (HeaderCursor field = {.remaining = headers}; headers_next(&field);) use(field.value);
typedef struct {
    Slice name; // in the server's letter case
    Slice value;
    Slice remaining;
} HeaderCursor;

bool headers_next(HeaderCursor *cursor);

// Whether the name of `field` equals `name`, case-insensitively.
static inline bool header_has_name(const HeaderCursor *field, const char *name) {
    return field->name.length == strlen(name) &&
           g_ascii_strncasecmp(field->name.data, name, field->name.length) == 0;
}

// The value of the first field called `name`; its data is NULL if there is none.
Slice headers_find(Slice headers, const char *name);

// Appends a received line. A line that starts with white space continues the previous field.
void headers_add_line(GString *headers, Slice line);

// Appends the cursor's field as a line.
void headers_append(GString *out, const HeaderCursor *field);

// Whether the request header `line`, in curl's format, has the name `name`; and whether any of `lines` has.
bool header_line_has_name(const char *line, Slice name);
bool header_lines_contain(const struct curl_slist *lines, Slice name);

// Parses an HTTP date. Returns 0 if it is invalid.
Time header_parse_date(Slice value);
