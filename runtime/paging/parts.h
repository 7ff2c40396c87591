// Verifies that the parts of a `split` are comparable, and joins those of a text under one header.
#pragma once

#include "config/paging.h"
#include "request/request.h"

typedef struct PartJoiner PartJoiner;

// Borrows `split`.
PartJoiner *part_joiner_new(const Split *split);
void part_joiner_free(PartJoiner *joiner); // accepts NULL

void part_joiner_start_part(PartJoiner *joiner);

// Call for each page of each part: `content` is its rows as a JSON array, or its text as a JSON string. A
// text may be replaced by one that is valid until the next call.
bool part_joiner_add_page(PartJoiner *joiner, const Response *response, Slice *content, Error **error);
