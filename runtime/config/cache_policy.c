#include "config/cache_policy.h"

static CacheTtlRule read_ttl_rule(Fields *fields, const char *key, const Provider *provider) {
    g_autofree char *text = fields_read_string(fields, key);
    CacheTtlRule rule = {CACHE_TTL_FIXED, FOREVER, text ? provider_get_limit(provider, text) : NULL};
    if (rule.limit && rule.limit->kind == LIMIT_CLOCK)
        rule.kind = CACHE_TTL_UNTIL_RESET;
    else if (rule.limit)
        fields_add_error(fields, key, "`%s` names the limit `%s`, which has no `per` and so no time of reset",
                         key, text);
    else if (!text || g_ascii_strcasecmp(text, "http") == 0)
        rule.kind = CACHE_TTL_FROM_HEADERS;
    else if (g_ascii_strcasecmp(text, "never") == 0 || g_ascii_strcasecmp(text, "false") == 0)
        rule.kind = CACHE_TTL_NONE;
    else if (g_ascii_strcasecmp(text, "forever") != 0 && !duration_parse(text, &rule.duration))
        fields_add_error(fields, key,
                         "`%s` must be a duration such as 5m, the name of a limit, forever, never or http",
                         key);
    return rule;
}

const CachePolicy *cache_policy_read(Fields *parent, const Provider *provider, const CachePolicy *inherited) {
    const YamlNode *node = fields_read_node(parent, "cache");
    if (!node)
        return inherited;
    CachePolicy *policy = g_new0(CachePolicy, 1);
    g_ptr_array_add(provider->cache_policies, policy);
    if (node->kind != YAML_MAP) {
        policy->ttl = read_ttl_rule(parent, "cache", provider);
        return policy;
    }
    Fields fields = fields_open_into(parent->errors, node, "`cache`");
    fields_require(&fields, "keep");
    fields_require(&fields, "if_past");
    policy->ttl = read_ttl_rule(&fields, "keep", provider);
    policy->past_date_arguments = fields_read_strings(&fields, "if_past");
    if (policy->past_date_arguments && !*policy->past_date_arguments)
        fields_add_error(&fields, "if_past", "`if_past` names no argument");
    policy->zone = fields_read_zone(&fields, "zone");
    policy->fallback_ttl = read_ttl_rule(&fields, "otherwise", provider);
    fields_close(&fields, NULL);
    return policy;
}

void cache_policy_free(void *data) {
    CachePolicy *policy = data;
    g_strfreev(policy->past_date_arguments);
    g_clear_pointer(&policy->zone, g_time_zone_unref);
    g_free(policy);
}
