#include "dashboard/dashboard.h"

#include <stdio.h>

#include "base/embedded.h"
#include "base/system/memory.h"
#include "dashboard/metrics.h"
#include "dashboard/status_view.h"
#include "net/listener.h"
#include "net/nonce.h"

#define TOKEN_VARIABLE "RATION_DASHBOARD_TOKEN"
#define BEARER "Bearer "
enum { MIN_TOKEN_LENGTH = 16, SHA256_BYTES = 32 };

static const char *const STYLES[] = {"ration/report/theme.css", "dashboard/dashboard.css", NULL};
static const char *const SCRIPTS[] = {"dashboard/parts.js", "dashboard/overview.js", "dashboard/run.js",
                                      "dashboard/main.js", NULL};

struct Dashboard {
    Store *store;
    StatusView *status;
    Loop *loop;
    Listener *listener;
    char *token_digest; // digests are compared, so that timing reveals nothing about the token
    GString *page;
    char *security_policy;
    GThread *thread;
    uv_async_t stop;
    bool is_stopping;
};

// Replaces `placeholder` in `page` with the contents of `paths`. Returns their Content-Security-Policy hash
// as a new string.
static char *inline_files(GString *page, const char *placeholder, const char *const *paths) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (; *paths; paths++)
        slice_append(text, embedded_find(*paths)->content);
    g_string_replace(page, placeholder, text->str, 1);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)text->str, (gssize)text->len);
    guint8 digest[SHA256_BYTES];
    g_checksum_get_digest(checksum, digest, &(gsize){sizeof digest});
    return g_base64_encode(digest, sizeof digest);
}

static void build_page(Dashboard *dashboard) {
    dashboard->page = g_string_new(embedded_find("dashboard/page.html")->content.data);
    g_autofree char *style = inline_files(dashboard->page, "/* styles */", STYLES);
    g_autofree char *script = inline_files(dashboard->page, "/* scripts */", SCRIPTS);
    dashboard->security_policy = g_strdup_printf(
        "default-src 'none'; style-src 'sha256-%s'; script-src 'sha256-%s'; connect-src 'self'; img-src "
        "data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
        style, script);
}

static char *compute_digest(const char *token) {
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
}

static bool has_token(const Dashboard *dashboard, const ListenerRequest *request) {
    const char *token = g_hash_table_lookup(request->query, "token");
    const char *header = g_hash_table_lookup(request->headers, "authorization");
    if (!token && header && g_ascii_strncasecmp(header, BEARER, strlen(BEARER)) == 0)
        token = header + strlen(BEARER) + strspn(header + strlen(BEARER), " ");
    g_autofree char *digest = compute_digest(token ? token : "");
    return g_str_equal(digest, dashboard->token_digest);
}

// Returns 0 if the parameter is absent or not a number.
static int64_t get_query_integer(const ListenerRequest *request, const char *name) {
    const char *text = g_hash_table_lookup(request->query, name);
    int64_t number = 0;
    return text && g_ascii_string_to_signed(text, 10, 0, INT64_MAX, &number, NULL) ? number : 0;
}

static bool write_page(Dashboard *dashboard, G_GNUC_UNUSED const ListenerRequest *request, GString *out,
                       G_GNUC_UNUSED Error **error) {
    slice_append(out, slice_from_buffer(dashboard->page));
    return true;
}

static bool write_overview(Dashboard *dashboard, const ListenerRequest *request, GString *out,
                           Error **error) {
    return status_view_write_overview(dashboard->status, g_hash_table_lookup(request->query, "job"),
                                      get_query_integer(request, "before"), out, error);
}

static bool write_run(Dashboard *dashboard, const ListenerRequest *request, GString *out, Error **error) {
    return status_view_write_run(dashboard->status, get_query_integer(request, "run"),
                                 get_query_integer(request, "first"), out, error);
}

static bool write_metrics(Dashboard *dashboard, const ListenerRequest *request, GString *out, Error **error) {
    g_autoptr(GString) overview = g_string_new(NULL);
    if (!write_overview(dashboard, request, overview, error))
        return false;
    metrics_write(slice_from_buffer(overview), out);
    return true;
}

static const struct {
    const char *path, *type;
    bool (*write)(Dashboard *dashboard, const ListenerRequest *request, GString *out, Error **error);
} ROUTES[] = {
    {"/", "text/html; charset=utf-8", write_page},
    {"/overview.json", "application/json", write_overview},
    {"/run.json", "application/json", write_run},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", write_metrics},
};

static void route_request(Dashboard *dashboard, const ListenerRequest *request, ListenerResponse *response) {
    for (size_t i = 0; i < G_N_ELEMENTS(ROUTES); i++) {
        if (!g_str_equal(ROUTES[i].path, request->path))
            continue;
        g_autoptr(Error) error = NULL;
        listener_set_header(response, "Content-Type", ROUTES[i].type);
        if (!ROUTES[i].write(dashboard, request, response->body, &error))
            listener_set_text_response(response, error->code == ERROR_NOT_FOUND ? 404 : 500, error->message);
        return;
    }
    listener_set_text_response(response, 404, "There is no such page.");
}

static void handle_request(void *data, const ListenerRequest *request, ListenerResponse *response) {
    Dashboard *dashboard = data;
    if (!has_token(dashboard, request)) {
        listener_set_text_response(response, 401,
                                   "Open the whole address that `ration dashboard` printed, with its token.");
        listener_set_header(response, "WWW-Authenticate", BEARER "realm=\"ration\"");
    } else if (!listener_is_get_or_head(request)) {
        listener_reject_method(response, "The dashboard is read-only.");
    } else {
        route_request(dashboard, request, response);
    }
    listener_set_header(response, "Content-Security-Policy", dashboard->security_policy);
    listener_set_header(response, "X-Content-Type-Options", "nosniff");
    listener_set_header(response, "Referrer-Policy", "no-referrer");
    listener_set_header(response, "Cross-Origin-Resource-Policy", "same-origin");
    listener_set_header(response, "Cache-Control", "no-store");
}

static void on_stop(uv_async_t *stop) {
    *(bool *)stop->data = true;
}

static void *run_server_thread(void *data) {
    Dashboard *dashboard = data;
    // The first query of a large store is slow, so warm the caches while the browser opens.
    g_autoptr(GString) warm_up_output = g_string_new(NULL);
    status_view_write_overview(dashboard->status, NULL, 0, warm_up_output, NULL);
    while (!dashboard->is_stopping)
        loop_poll(dashboard->loop, true);
    return NULL;
}

static bool open_resources(Dashboard *dashboard, Clock *clock, const char *config_file, uint16_t port,
                           Error **error) {
    g_autofree char *location = store_get_default_location();
    return (dashboard->store = store_open(location, error)) &&
           (dashboard->status = status_view_new(dashboard->store, clock, config_file, error)) &&
           (dashboard->loop = loop_new(clock, error)) &&
           (dashboard->listener = listener_open(dashboard->loop, port, handle_request, dashboard, error));
}

Dashboard *dashboard_start(Clock *clock, const char *config_file, uint16_t port, Error **error) {
    const char *configured_token = g_getenv(TOKEN_VARIABLE);
    if (configured_token && strlen(configured_token) < MIN_TOKEN_LENGTH) {
        fail(error, ERROR_INVALID_CONFIG, TOKEN_VARIABLE " needs %d characters or more", MIN_TOKEN_LENGTH);
        return NULL;
    }
    g_autoptr(Dashboard) dashboard = g_new0(Dashboard, 1);
    build_page(dashboard);
    if (!open_resources(dashboard, clock, config_file, port, error))
        return NULL;
    g_autofree char *token = configured_token ? g_strdup(configured_token) : nonce_new();
    dashboard->token_digest = compute_digest(token);
    // A user-provided token is long-lived, so it is not printed.
    printf("Dashboard: %s/?token=%s\n", listener_get_url(dashboard->listener),
           configured_token ? "$" TOKEN_VARIABLE : token);
    fflush(stdout);
    uv_async_init(loop_get_uv(dashboard->loop), &dashboard->stop, on_stop);
    dashboard->stop.data = &dashboard->is_stopping;
    dashboard->thread = memory_start_thread("dashboard", run_server_thread, dashboard);
    return g_steal_pointer(&dashboard);
}

void dashboard_stop(Dashboard *dashboard) {
    if (dashboard->thread) {
        uv_async_send(&dashboard->stop);
        g_thread_join(dashboard->thread);
        uv_close((uv_handle_t *)&dashboard->stop, NULL);
    }
    g_clear_pointer(&dashboard->listener, listener_close);
    g_clear_pointer(&dashboard->loop, loop_free);
    g_clear_pointer(&dashboard->status, status_view_free);
    g_clear_pointer(&dashboard->store, store_close);
    g_string_free(dashboard->page, true);
    g_free(dashboard->security_policy);
    g_free(dashboard->token_digest);
    g_free(dashboard);
}
