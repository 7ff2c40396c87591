// Detects the secrets in a provider's settings other than `auth` and `headers`, such as a key in a URL.
#include "config/parse/read.h"
#include "config/variables.h"
#include "secrets/detect.h"

static void scan_text(Secrets *secrets, const char *key, const char *text, bool is_sent) {
    g_auto(GStrv) names = config_list_variables(text);
    for (char **name = names; *name; name++)
        if (g_getenv(*name))
            secrets_scan_setting(secrets, *name, g_getenv(*name));
    g_autofree char *expanded = is_sent ? config_expand(text, "", NULL) : NULL;
    if (expanded)
        secrets_scan_address(secrets, key, expanded);
}

// `is_sent` is true if `node` becomes part of a request's URL or arguments.
static void scan_node(Secrets *secrets, const char *key, const YamlNode *node, bool is_sent) {
    static const char *const SENT_KEYS[] = {"url", "hosts", "mcp",    "defaults", "get", "post",
                                            "put", "patch", "delete", "head",     NULL};
    if (node->kind == YAML_TEXT && (is_sent || strchr(node->text, '$')))
        scan_text(secrets, key, node->text, is_sent);
    for (guint i = 0; i < yaml_get_count(node); i++) {
        const char *name = node->keys ? yaml_get_key(node, i)->text : "";
        if (is_sent || (!g_str_equal(name, "auth") && !g_str_equal(name, "headers")))
            scan_node(secrets, name, yaml_get_item(node, i), is_sent || g_strv_contains(SENT_KEYS, name));
    }
}

void url_secrets_read(const YamlNode *source, Provider *provider) {
    provider->secrets = secrets_new();
    if (source)
        scan_node(provider->secrets, "", source, false);
    if (provider->mcp && *provider->mcp)
        secrets_scan_mcp_url(provider->secrets, provider->mcp);
}
