// The least that a program on libcurl and lua-cjson can do: no limit, retry, check or exact number. It is
// linked as Ration is.
//   floor URL OPERATION COUNT CONCURRENCY
#include <curl/curl.h>
#include <glib.h>
#include <lauxlib.h>
#include <stdlib.h>

int luaopen_cjson(lua_State *L);

static const char READERS[] =
    "local decode, operation = ...\n"
    "if operation == 'quote' then\n"
    "  return function(text) local quote = decode(text) return quote.id + #quote.bars end\n"
    "end\n"
    "return function(text)\n"
    "  local facts, sum = decode(text).facts['us-gaap'].AccountsPayableCurrent.units.USD, 0\n"
    "  for i = 1, #facts do sum = sum + facts[i].val end\n"
    "  return sum\n"
    "end";

typedef struct {
    const char *url, *operation;
    long count, started;
    CURLM *multi;
} Job;

// A state with the function that reads a reply on top.
static lua_State *reader_new(const char *operation) {
    lua_State *L = luaL_newstate();
    luaopen_cjson(L);
    luaL_loadstring(L, READERS);
    lua_getfield(L, -2, "decode");
    lua_pushstring(L, operation);
    lua_call(L, 2, 1);
    return L;
}

static double read_reply(lua_State *L, const GString *body) {
    lua_pushvalue(L, -1);
    lua_pushlstring(L, body->str, body->len);
    lua_call(L, 1, 1);
    double value = lua_tonumber(L, -1);
    lua_pop(L, 1);
    return value;
}

typedef struct {
    GString *body;
    CURLU *url; // parsed once, as Ration has it
} Slot;

static size_t on_body(char *bytes, G_GNUC_UNUSED size_t one, size_t length, void *body) {
    g_string_append_len(body, bytes, (gssize)length);
    return length;
}

static void start_next(Job *job, CURL *easy) {
    if (job->started == job->count)
        return;
    Slot *slot;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &slot);
    char query[32];
    snprintf(query, sizeof query, "id=%ld", ++job->started);
    curl_url_set(slot->url, CURLUPART_QUERY, query, 0);
    curl_multi_add_handle(job->multi, easy);
}

static CURL *easy_new(const Job *job) {
    CURL *easy = curl_easy_init();
    Slot *slot = g_new(Slot, 1);
    *slot = (Slot){g_string_new(NULL), curl_url()};
    g_autofree char *url = g_strconcat(job->url, "/", job->operation, NULL);
    curl_url_set(slot->url, CURLUPART_URL, url, 0);
    curl_easy_setopt(easy, CURLOPT_CURLU, slot->url);
    curl_easy_setopt(easy, CURLOPT_URL, url); // or curl would spell the parsed one out
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, slot->body);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, slot);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, 64L * 1024);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    return easy;
}

int main(int count, char **arguments) {
    if (count != 5)
        return 2;
    Job job = {arguments[1], arguments[2], strtol(arguments[3], NULL, 10), .multi = curl_multi_init()};
    lua_State *L = reader_new(job.operation);
    for (long i = strtol(arguments[4], NULL, 10); i > 0; i--)
        start_next(&job, easy_new(&job));

    double sum = 0;
    for (long ended = 0; ended < job.count;) {
        int unused;
        curl_multi_poll(job.multi, NULL, 0, 1000, NULL);
        curl_multi_perform(job.multi, &unused);
        for (CURLMsg *message; (message = curl_multi_info_read(job.multi, &unused)); ended++) {
            CURL *easy = message->easy_handle;
            Slot *slot;
            curl_easy_getinfo(easy, CURLINFO_PRIVATE, &slot);
            sum += read_reply(L, slot->body);
            g_string_truncate(slot->body, 0);
            curl_multi_remove_handle(job.multi, easy);
            start_next(&job, easy);
        }
    }
    printf("%.0f\n", sum);
    return 0;
}
