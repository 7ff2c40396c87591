// What a name or the form of a value says about it. docs/credentials.md has the same lists.
#pragma once

#include "base/slice.h"

// Whether `value` is a confirmed secret because the last words of `name` are on the list, as in
// `db_password`.
bool name_confirms_secret(Slice name, Slice value);

// A quick filter that is true of every name that this module looks for. It reads NAME_FILTER_LENGTH bytes
// before `end`, the end of the name.
enum { NAME_FILTER_LENGTH = 6 };
bool name_may_be_secret(const char *end);

// Whether a header, given as "Name: value", is on that list.
bool header_is_credential(const char *header);

// Whether store format 2 left that header out of a call's identity.
bool header_was_credential(const char *header);

// Whether the last words of `name` are one of the NULL-terminated `endings`, which are in lower case and have
// no separators. Digits and punctuation separate words, and so does a change of letter case.
bool name_ends_in(Slice name, const char *const *endings);

// In any letter case.
bool name_equals(Slice name, const char *expected);

// Whether `value` is one word of 12 characters or more that mixes letters and digits.
bool value_looks_random(Slice value);

// Moves `word`, which starts empty, to the next word of `text` that could as well be a key as an id.
bool find_random_word(Slice text, Slice *word);

// Whether a dictionary of passwords could hold `value`.
bool value_is_guessable(Slice value);
