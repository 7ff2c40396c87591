// WWW-Authenticate: a quoted value reads back as it was written, and another scheme's says nothing.
#include "fuzz.h"

#include "auth/oauth/oauth_challenge.h"

static void assert_scope_is_tidy(const char *scope) {
    g_autofree char *again = NULL;
    oauth_scope_add(&again, scope);
    g_assert_cmpstr(again, ==, scope);
    g_assert_true(oauth_scope_contains_all(scope, again));
}

static void fuzz(Slice input) {
    g_auto(OAuthChallenge) any = oauth_challenge_parse(input);
    g_assert_null(any.is_insufficient_scope ? any.scope : any.additional_scope);
    assert_scope_is_tidy(any.is_insufficient_scope ? any.additional_scope : any.scope);

    g_autofree char *text = take_line(&input);
    g_autoptr(GString) header = g_string_new("WWW-Authenticate: Basic scope=");
    append_quoted(header, text);
    append_quoted(g_string_append(header, ", Bearer resource_metadata="), text);
    append_quoted(g_string_append(header, ", DPoP error="), text);
    g_auto(OAuthChallenge) written = oauth_challenge_parse(slice_from_buffer(header));
    g_assert_cmpstr(written.metadata_url, ==, *text ? text : NULL);
    g_assert_true(!written.scope && !written.is_insufficient_scope);
}
