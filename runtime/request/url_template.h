// Expands an operation's URL template from arguments, and matches a URL against the template.
#pragma once

#include "config/provider.h"

// Appends `arguments` merged over the operation's defaults. Each is a JSON object, or empty.
void url_template_merge_defaults(GString *out, const Operation *operation, Slice arguments);

// Appends the operation's URL. Arguments that are not path placeholders become the query or, if `body` is not
// NULL, a JSON object in `body`.
bool url_template_expand(const Operation *operation, Slice arguments, GString *url, GString *body,
                         Error **error);

// Adds each argument to the query of `url`.
bool url_template_add_query(GString *url, Slice arguments, Error **error);

// Adds `name=value` to the query of `url`, or removes every parameter called `name`.
void url_template_add_parameter(GString *url, Slice name, Slice value);
void url_template_remove_parameter(GString *url, const char *name);

// Returns the number of literal (non-placeholder) path characters that match `url`, or 0 if the path does not
// match. If `arguments` is not NULL, appends a JSON object of the query and placeholder values.
size_t url_template_match(const Operation *operation, const char *url, GString *arguments);
