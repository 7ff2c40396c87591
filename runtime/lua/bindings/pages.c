// The pagination methods operation:each, :all and :text.
#include "engine/plan.h"
#include "format/json/scan.h"
#include "lua/bindings/api.h"
#include "lua/bindings/json.h"
#include "lua/bindings/response_binding.h"
#include "lua/errors.h"
#include "lua/task.h"
#include "paging/pager.h"

#define ITERATOR_CLASS "ration.pages"

// A userdata. For :each, its user value is the rows of the current page.
typedef struct {
    const Operation *operation;
    Pager *pager;
    Duration timeout;
    bool refresh;
    bool has_pending_call;
    Error *failure;        // set once a page is rejected, so that iteration never appears complete
    lua_Integer row_count; // rows returned; for :each, from the current page
    GString *text;
} PageIterator;

static int release_iterator(lua_State *L) {
    PageIterator *iterator = luaL_checkudata(L, 1, ITERATOR_CLASS);
    g_clear_pointer(&iterator->pager, pager_free);
    g_clear_pointer(&iterator->failure, error_free);
    if (iterator->text)
        g_string_free(g_steal_pointer(&iterator->text), true);
    return 0;
}

// Replaces (operation, arguments, options) on the stack by a new iterator.
static PageIterator *create_iterator(lua_State *L) {
    CallRequest request = api_check_request(L);
    if (request.download)
        raise_invalid_input(L, "`download` saves one reply, so it does not go with :each, :all or :text");
    push_slice(L, request.arguments);
    Slice arguments = to_slice(L, -1);
    PageIterator *iterator = class_push(L, ITERATOR_CLASS, sizeof *iterator, 1);
    Error *error = NULL;
    iterator->operation = request.operation;
    iterator->timeout = request.timeout;
    iterator->refresh = request.refresh;
    if (!(iterator->pager =
              pager_new(request.operation, arguments, &request.trim, vm_get(L)->host.started_at, &error)))
        errors_raise(L, error);
    lua_replace(L, 1);
    lua_settop(L, 1);
    return iterator;
}

// Requests the next page with task_call. Returns false if there is none.
static bool request_next_page(lua_State *L, PageIterator *iterator, lua_KFunction continuation) {
    CallRequest request = {0};
    if (iterator->failure)
        errors_raise(L, error_copy(iterator->failure));
    task_check_can_wait(L);
    if (!pager_get_next_request(iterator->pager, &request))
        return false;
    request.timeout = iterator->timeout;
    request.refresh = iterator->refresh;
    iterator->has_pending_call = true;
    task_call(L, &request, continuation);
    return true;
}

static Slice accept_page(lua_State *L, PageIterator *iterator, JsonKind kind) {
    Slice page;
    iterator->has_pending_call = false;
    const Response *response = response_binding_check(L);
    bool is_accepted = pager_accept_response(iterator->pager, response, &page, &iterator->failure);
    if (response->is_placeholder && kind == JSON_STRING)
        return slice_from_string("\"" PLACEHOLDER_MARKER "\"");
    if (is_accepted && json_get_kind(page) == JSON_NULL)
        return slice_from_string(kind == JSON_ARRAY ? "[]" : "\"\"");
    if (is_accepted && json_get_kind(page) != kind)
        fail(&iterator->failure, ERROR_INVALID_INPUT, "%s.%s gives %s", iterator->operation->provider->name,
             iterator->operation->name,
             kind == JSON_ARRAY ? "text, not rows; use :text" : "rows, not text; use :all or :each");
    if (iterator->failure)
        errors_raise(L, error_copy(iterator->failure));
    return page;
}

static void push_rows(lua_State *L, PageIterator *iterator) {
    json_push(L, accept_page(L, iterator, JSON_ARRAY), false);
    response_binding_release(L);
}

static int continue_each(lua_State *L, G_GNUC_UNUSED int status, G_GNUC_UNUSED lua_KContext context) {
    PageIterator *iterator = lua_touserdata(L, lua_upvalueindex(1));
    do {
        if (iterator->has_pending_call) {
            push_rows(L, iterator);
            lua_setiuservalue(L, lua_upvalueindex(1), 1);
            iterator->row_count = 0;
        }
        if (lua_getiuservalue(L, lua_upvalueindex(1), 1) == LUA_TTABLE &&
            lua_rawgeti(L, -1, iterator->row_count + 1) != LUA_TNIL) {
            iterator->row_count++;
            return 1;
        }
        lua_settop(L, 0);
    } while (request_next_page(L, iterator, continue_each));
    lua_pushnil(L);
    return 1;
}

static int get_next_row(lua_State *L) {
    const PageIterator *iterator = lua_touserdata(L, lua_upvalueindex(1));
    if (iterator->has_pending_call)
        raise_invalid_input(L, "another task is waiting for this iterator; give each task its own");
    return continue_each(L, LUA_OK, 0);
}

int pages_each(lua_State *L) {
    create_iterator(L);
    lua_pushcclosure(L, get_next_row, 1);
    return 1;
}

static int continue_all(lua_State *L, G_GNUC_UNUSED int status, G_GNUC_UNUSED lua_KContext context) {
    PageIterator *iterator = lua_touserdata(L, 1);
    do {
        if (iterator->has_pending_call) {
            push_rows(L, iterator);
            for (lua_Integer i = 1; lua_rawgeti(L, 3, i) != LUA_TNIL; i++)
                lua_rawseti(L, 2, ++iterator->row_count);
            lua_settop(L, 2);
        }
    } while (request_next_page(L, iterator, continue_all));
    return 1;
}

int pages_all(lua_State *L) {
    create_iterator(L);
    lua_newtable(L);
    json_mark_array(L, 2);
    return continue_all(L, LUA_OK, 0);
}

static int continue_text(lua_State *L, G_GNUC_UNUSED int status, G_GNUC_UNUSED lua_KContext context) {
    PageIterator *iterator = lua_touserdata(L, 1);
    do {
        if (iterator->has_pending_call) {
            json_append_text(iterator->text, accept_page(L, iterator, JSON_STRING));
            response_binding_release(L);
        }
    } while (request_next_page(L, iterator, continue_text));
    push_slice(L, slice_from_buffer(iterator->text));
    g_string_free(g_steal_pointer(&iterator->text), true); // the garbage collector cannot account for it
    return 1;
}

int pages_text(lua_State *L) {
    create_iterator(L)->text = g_string_new(NULL);
    return continue_text(L, LUA_OK, 0);
}

void open_pages(lua_State *L) {
    static const luaL_Reg MEMBERS[] = {{"__gc", release_iterator}, {0}};
    class_define(L, ITERATOR_CLASS, MEMBERS);
}
