// ration login: sends the user to the provider's authorization server, and waits for the authorization
// response, which arrives as a browser redirect or as a pasted URL.
#include <poll.h>
#include <unistd.h>

#include "auth/oauth/oauth_files.h"
#include "auth/oauth/oauth_login.h"
#include "cli/app.h"
#include "cli/browser.h"
#include "cli/command.h"
#include "net/listener.h"

#define CALLBACK_PATH "/callback"

enum { MAX_PASTE_BYTES = 64 * 1024, POLL_INTERVAL_MS = 100 };

typedef struct {
    const Context *context;
    OAuthLogin *login;
    Clock *clock; // the real clock, since it times the user
    Loop *loop;
    Listener *listener;
    GString *input_line;        // the incomplete line read from stdin
    GHashTable *redirect_query; // NULL until the redirect arrives
} LoginCallback;

static void on_callback(void *data, const ListenerRequest *request, ListenerResponse *response) {
    LoginCallback *callback = data;
    if (!g_str_equal(request->path, CALLBACK_PATH)) {
        listener_set_text_response(response, 404, "There is nothing here.");
    } else if (!listener_is_get_or_head(request)) {
        listener_reject_method(response, "The answer to a sign-in comes as a GET.");
    } else if (callback->redirect_query || !oauth_login_matches_state(callback->login, request->query)) {
        listener_set_text_response(
            response, 400,
            "This is not the sign-in that Ration is waiting for. Use the URL in the terminal.");
    } else {
        callback->redirect_query = g_hash_table_ref(request->query);
        listener_set_text_response(response, 200,
                                   "Ration has the answer. Close this page and return to the terminal.");
    }
    listener_set_header(response, "Cache-Control", "no-store"); // the URL contains the code
}

static void handle_pasted_url(LoginCallback *callback, char *line) {
    if (!*g_strstrip(g_strdelimit(line, "\"<>", ' ')))
        return;
    const char *question_mark = strchr(line, '?');
    const char *text = question_mark ? question_mark + 1 : line;
    g_autoptr(GHashTable) query =
        g_uri_parse_params(text, (gssize)strcspn(text, "#"), "&", G_URI_PARAMS_WWW_FORM, NULL);
    // The printed authorization URL has the expected `state` too; `code_challenge` identifies it.
    if (query && oauth_login_matches_state(callback->login, query) &&
        !g_hash_table_contains(query, "code_challenge"))
        callback->redirect_query = g_steal_pointer(&query);
    else
        log_line(callback->context->log,
                 "That is not the answer to this sign-in. Paste the whole address, which starts with "
                 "%s" CALLBACK_PATH "?",
                 listener_get_url(callback->listener));
}

// Returns false at the end of stdin, or when the line reaches MAX_PASTE_BYTES.
static bool read_input_byte(LoginCallback *callback) {
    char byte;
    bool has_more = read(STDIN_FILENO, &byte, 1) == 1;
    if (has_more && byte != '\n') {
        g_string_append_c(callback->input_line, byte);
    } else {
        handle_pasted_url(callback, callback->input_line->str);
        g_string_truncate(callback->input_line, 0);
    }
    return has_more && callback->input_line->len < MAX_PASTE_BYTES;
}

// stdin is polled without libuv, which would make it non-blocking for the shell too and cannot poll regular
// files.
static bool wait_for_redirect(LoginCallback *callback, Duration timeout, Error **error) {
    struct pollfd sources[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = uv_backend_fd(loop_get_uv(callback->loop)), .events = POLLIN}};
    Duration deadline = clock_get_monotonic(callback->clock) + timeout;
    for (loop_poll(callback->loop, false); !callback->redirect_query; loop_poll(callback->loop, false)) {
        if (clock_get_monotonic(callback->clock) > deadline)
            return fail(error, ERROR_TIMEOUT, "nobody approved the sign-in within %s",
                        duration_format(timeout).text);
        if (poll(sources, G_N_ELEMENTS(sources), POLL_INTERVAL_MS) > 0 && sources[0].revents &&
            !read_input_byte(callback))
            sources[0].fd = -1;
    }
    return true;
}

static bool listen_for_callback(LoginCallback *callback, uint16_t configured_port, Error **error) {
    uint16_t preferred_port = oauth_login_get_registered_port(callback->login);
    if (!configured_port && preferred_port)
        callback->listener = listener_open(callback->loop, preferred_port, on_callback, callback, NULL);
    if (!callback->listener)
        callback->listener = listener_open(callback->loop, configured_port, on_callback, callback, error);
    return callback->listener;
}

static bool open_authorization_url(LoginCallback *callback, const Provider *provider, bool no_browser,
                                   Error **error) {
    Log *log = callback->context->log;
    g_autofree char *redirect_uri = g_strconcat(listener_get_url(callback->listener), CALLBACK_PATH, NULL);
    const char *url = oauth_login_begin(callback->login, redirect_uri, error);
    if (!url)
        return false;
    log_line(log, "To sign in to %s, approve Ration at:", provider->name);
    log_line(log, "  %s", url);
    log_line(
        log,
        "A browser on another machine ends at a page that does not load. Paste that page's address here.");
    g_autoptr(Error) browser_error = NULL;
    if (!no_browser && !browser_open(url, &browser_error))
        log_line(log, "Open the URL yourself; %s", browser_error->message);
    return true;
}

static bool run_login_flow(const Context *context, const Provider *provider, bool no_browser,
                           Duration timeout, Error **error) {
    if (!oauth_is_enabled(provider))
        return fail(error, ERROR_INVALID_CONFIG, "%s %s; if it signs in with OAuth, set `auth: oauth`",
                    provider->name,
                    provider->auth.kind == AUTH_NONE ? "has no sign-in" : "takes a key in `auth`");
    g_autoptr(OAuthLogin) login = oauth_login_new(context, provider, error);
    if (!login)
        return false;
    g_autoptr(GString) input_line = g_string_new(NULL);
    LoginCallback callback = {context, login, clock_new_real(), .input_line = input_line};
    bool ok = (callback.loop = loop_new(callback.clock, error)) &&
              listen_for_callback(&callback, provider->auth.oauth.callback_port, error) &&
              open_authorization_url(&callback, provider, no_browser, error) &&
              wait_for_redirect(&callback, timeout, error);
    g_clear_pointer(&callback.listener, listener_close);
    ok = ok && oauth_login_finish(login, callback.redirect_query, error);
    if (ok)
        log_line(context->log, "Signed in to %s.", provider->name);
    g_clear_pointer(&callback.redirect_query, g_hash_table_unref);
    g_clear_pointer(&callback.loop, loop_free);
    clock_free(callback.clock);
    return ok;
}

static ExitStatus execute_login_command(const Command *command, char **arguments) {
    g_autofree char *config_file = NULL;
    g_autofree char *timeout_text = NULL;
    gboolean no_browser = false;
    const GOptionEntry options[] = {
        {"no-browser", 0, 0, G_OPTION_ARG_NONE, &no_browser, "Only print the URL", NULL},
        {"timeout", 0, 0, G_OPTION_ARG_STRING, &timeout_text, "Wait this long for approval (default: 10m)",
         "DURATION"},
        CONFIG_OPTION(&config_file),
        {0},
    };
    g_autoptr(Error) error = NULL;
    g_auto(GStrv) operands = command_parse(command, arguments, options, 1, 1, &error);
    Duration timeout = 10 * MINUTE;
    if (operands && timeout_text && !duration_parse(timeout_text, &timeout))
        fail(&error, ERROR_INVALID_CONFIG, "--timeout must be a duration, such as 30s or 5m");
    g_autoptr(Context) context = operands && !error ? app_open_context(false, &error) : NULL;
    g_autoptr(Config) config = context ? config_load(config_file, &error) : NULL;
    const Provider *provider = config ? config_get_provider(config, operands[0], &error) : NULL;
    if (provider && run_login_flow(context, provider, no_browser, timeout, &error))
        return EXIT_DONE;
    if (context)
        log_mask_string(context->log, &error->message);
    return command_fail(error);
}

const Command login_command = {
    .name = "login",
    .operands = "PROVIDER",
    .summary = "Sign in to a provider that uses OAuth",
    .details =
        "Opens the provider's page with $BROWSER or xdg-open. On a machine without a browser, open the\n"
        "URL anywhere and paste the address at which you end.",
    .run = execute_login_command,
};
