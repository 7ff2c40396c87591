// Parses a provider's `errors`.
#include "config/parse/read.h"

static void rule_clear(void *data) {
    ErrorRule *rule = data;
    g_free(rule->body);
    g_free(rule->field);
    g_free(rule->header);
    g_free(rule->equals);
    g_free(rule->hint);
}

// The codes after these are about Ration's own state.
static bool is_response_error_code(ErrorCode code) {
    return code <= ERROR_OUTCOME_UNKNOWN;
}

// An empty condition would match every response.
static char *read_condition(Fields *fields, const char *key) {
    char *text = fields_read_string(fields, key);
    if (text && !*text)
        fields_add_error(fields, key, "`%s` must not be empty", key);
    return text;
}

static const Limit *read_limit_name(Fields *fields, const Provider *provider, const YamlNode *limits) {
    g_autofree char *name = fields_read_string(fields, "limit");
    return name && check_entry_reference(fields, "limit", "limit", name, limits)
               ? provider_get_limit(provider, name)
               : NULL;
}

static ErrorRule read_rule(Fields *fields, const Provider *provider, const YamlNode *limits) {
    ErrorRule rule = {0};
    rule.status = (int)fields_read_integer(fields, "status", 100, 599, 0);
    rule.body = read_condition(fields, "body");
    rule.field = read_condition(fields, "field");
    rule.header = read_condition(fields, "header");
    rule.equals = fields_read_string(fields, "equals");
    rule.code = error_code_read(fields, ERROR_BAD_RESPONSE, is_response_error_code);
    rule.hint = fields_read_string(fields, "advice");
    rule.pause = fields_read_duration(fields, "pause", 0);
    rule.is_exponential = fields_read_boolean(fields, "doubles", false);
    if (fields_are_valid(fields) && rule.is_exponential && !rule.pause)
        fields_add_error(fields, "doubles", "`doubles` goes with `pause`");
    rule.limit = read_limit_name(fields, provider, limits);
    if (fields_are_valid(fields) && !rule.status && !rule.body && !rule.field && !rule.header)
        fields_add_error(fields, NULL, "an error rule needs `status`, `body`, `field` or `header`");
    if (fields_are_valid(fields) && rule.equals && !rule.field == !rule.header)
        fields_add_error(fields, "equals", "`equals` goes with either `field` or `header`");
    fields_require(fields, "code");
    return rule;
}

void error_rules_read(Fields *parent, Provider *provider) {
    provider->error_rules = g_array_new(false, false, sizeof(ErrorRule));
    g_array_set_clear_func(provider->error_rules, rule_clear);
    const YamlNode *rules = fields_read_list(parent, "errors");
    for (guint i = 0; i < yaml_get_count(rules); i++) {
        Fields fields = fields_open_into(parent->errors, yaml_get_item(rules, i), "an error rule");
        ErrorRule rule = read_rule(&fields, provider, yaml_get(parent->map, "limits"));
        g_array_append_val(provider->error_rules, rule);
        fields_close(&fields, NULL);
    }
}
