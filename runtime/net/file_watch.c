#include "net/file_watch.h"

struct FileWatch {
    uv_fs_event_t event;
    void (*on_change)(void *data);
    void *data;
};

static void on_event(uv_fs_event_t *event, G_GNUC_UNUSED const char *name, G_GNUC_UNUSED int events,
                     G_GNUC_UNUSED int status) {
    FileWatch *watch = event->data;
    watch->on_change(watch->data);
}

FileWatch *file_watch_new(Loop *loop, const char *path, void (*on_change)(void *data), void *data) {
    FileWatch *watch = g_new(FileWatch, 1);
    *watch = (FileWatch){.event.data = watch, .on_change = on_change, .data = data};
    uv_fs_event_init(loop_get_uv(loop), &watch->event);
    uv_fs_event_start(&watch->event, on_event, path, 0);
    return watch;
}

void file_watch_free(FileWatch *watch) {
    loop_close_and_free(&watch->event);
}
