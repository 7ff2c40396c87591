#include "store/runs/input_log.h"

#include <assert.h>
#include <inttypes.h>

#include "store/runs/run_attributes.h"

// Each flush writes one run attribute, with a line "COUNT TASK SOURCE<tab>VALUE" for each run of equal
// readings.
#define NOTE_PREFIX "readings "

// A value that was read `count` times in a row.
typedef struct {
    const char *value;
    int64_t count;
} Reading;

typedef struct {
    GArray *readings;
    guint next_index;
} Sequence;

struct InputLog {
    Store *store;
    int64_t run;
    bool is_replay;
    GHashTable *sequences; // by "TASK SOURCE"
    GStringChunk *values;
    int64_t note_count;
    GString *unsaved;   // complete lines
    GString *last_line; // without its count, which may still grow
    int64_t last_count;
    GString *scratch;
};

static void sequence_free(void *data) {
    Sequence *sequence = data;
    g_array_unref(sequence->readings);
    g_free(sequence);
}

static GString *format_key(InputLog *log, TaskId task, const char *source) {
    g_string_printf(log->scratch, "%" PRIx64 " %s", task, source);
    return log->scratch;
}

static void load_reading(InputLog *log, const char *key, const char *value, int64_t count) {
    Sequence *sequence = g_hash_table_lookup(log->sequences, key);
    if (!sequence) {
        sequence = g_new(Sequence, 1);
        *sequence = (Sequence){.readings = g_array_new(false, false, sizeof(Reading))};
        g_hash_table_insert(log->sequences, g_strdup(key), sequence);
    }
    Reading reading = {g_string_chunk_insert_const(log->values, value), count};
    if (count > 0)
        g_array_append_val(sequence->readings, reading);
}

static void load_note(void *data, G_GNUC_UNUSED const char *suffix, GString *text) {
    InputLog *log = data;
    log->note_count++;
    for (char *line = text->str, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        char *key, *tab = strchr(line, '\t');
        int64_t count = g_ascii_strtoll(line, &key, 10);
        if (tab && key < tab) {
            *tab = '\0';
            load_reading(log, key + 1, tab + 1, count);
        }
    }
}

// A run without task ids has "SECONDS COUNT" lines in the run attributes "clock 0", "clock 1" and so on.
static void load_format_2_clock(InputLog *log) {
    for (int page = 0;; page++) {
        g_autofree char *name = g_strdup_printf("clock %d", page);
        g_autoptr(GString) text = g_string_new(NULL);
        if (!run_attribute_read(log->store, log->run, name, text))
            return;
        g_auto(GStrv) words = g_strsplit_set(text->str, " \n", -1);
        for (char **word = words; word[0] && word[1]; word += 2)
            load_reading(log, format_key(log, 0, CLOCK_SOURCE)->str, word[0],
                         g_ascii_strtoll(word[1], NULL, 10));
    }
}

InputLog *input_log_open(Store *store, int64_t run, const Journal *journal, Error **error) {
    InputLog *log = g_new(InputLog, 1);
    *log = (InputLog){
        .store = store,
        .run = run,
        .is_replay = journal_get_mode(journal) == JOURNAL_REPLAY,
        .sequences = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, sequence_free),
        .values = g_string_chunk_new(1024),
        .unsaved = g_string_new(NULL),
        .last_line = g_string_new(NULL),
        .scratch = g_string_new(NULL),
    };
    if (journal_get_mode(journal) == JOURNAL_NEW)
        return log;
    store_begin_reading(store);
    if (!journal_has_task_ids(journal))
        load_format_2_clock(log);
    run_attributes_visit(store, run, NOTE_PREFIX, load_note, log);
    if (!store_commit(store, false, error))
        g_clear_pointer(&log, input_log_free);
    return log;
}

void input_log_free(InputLog *log) {
    g_hash_table_unref(log->sequences);
    g_string_chunk_free(log->values);
    g_string_free(log->unsaved, true);
    g_string_free(log->last_line, true);
    g_string_free(log->scratch, true);
    g_free(log);
}

const char *input_log_take(InputLog *log, TaskId task, const char *source) {
    Sequence *sequence = g_hash_table_size(log->sequences)
                             ? g_hash_table_lookup(log->sequences, format_key(log, task, source)->str)
                             : NULL;
    if (!sequence || sequence->next_index == sequence->readings->len)
        return NULL;
    Reading *reading = &g_array_index(sequence->readings, Reading, sequence->next_index);
    sequence->next_index += --reading->count == 0;
    return reading->value;
}

static void end_last_line(InputLog *log) {
    if (log->last_count)
        g_string_append_printf(log->unsaved, "%" PRId64 " %s\n", log->last_count, log->last_line->str);
    log->last_count = 0;
}

void input_log_add(InputLog *log, TaskId task, const char *source, const char *value) {
    assert(!strpbrk(source, "\t\n") && !strchr(value, '\n'));
    if (log->is_replay)
        return;
    GString *line = g_string_append(g_string_append_c(format_key(log, task, source), '\t'), value);
    if (!g_string_equal(line, log->last_line)) {
        end_last_line(log);
        g_string_assign(log->last_line, line->str);
    }
    log->last_count++;
}

void input_log_flush(InputLog *log) {
    end_last_line(log);
    if (!log->unsaved->len)
        return;
    g_autofree char *name = g_strdup_printf(NOTE_PREFIX "%010" PRId64, log->note_count);
    if (!run_attribute_write(log->store, log->run, name, slice_from_buffer(log->unsaved), NULL))
        return;
    log->note_count++;
    g_string_truncate(log->unsaved, 0);
}
