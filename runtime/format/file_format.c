#include "format/file_format.h"

#include <string.h>

static const char *const TEXT_FORMATS[] = {"csv", "tsv", "json", "jsonl", "html", "htm", "md",  "markdown",
                                           "xml", "svg", "toml", "sql",   "tex",  "rtf", "ics", NULL};

static const char *const BINARY_FORMATS[] = {
    "xlsx", "xlsm",   "xlsb",   "xls",     "ods", "numbers", "parquet", "pq",   "arrow",   "feather",
    "orc",  "avro",   "sqlite", "sqlite3", "db",  "duckdb",  "h5",      "hdf5", "npy",     "npz",
    "pkl",  "pickle", "rds",    "dta",     "sav", "mat",     "bson",    "cbor", "msgpack", "pdf",
    "doc",  "docx",   "odt",    "pptx",    "png", "jpg",     "jpeg",    "gif",  "zip",     "gz",
    "bz2",  "xz",     "zst",    "tar",     "tgz", "7z",      NULL};

static const char *find_format(const char *const *formats, const char *extension) {
    while (*formats && g_ascii_strcasecmp(*formats, extension) != 0)
        formats++;
    return *formats;
}

const char *file_format_from_path(const char *path) {
    const char *dot = strrchr(path, '.');
    if (!dot)
        return NULL;
    const char *extension = g_ascii_strcasecmp(dot, ".ndjson") == 0 ? "jsonl" : dot + 1;
    const char *format = find_format(TEXT_FORMATS, extension);
    return format ? format : find_format(BINARY_FORMATS, extension);
}

bool file_format_check(const char *path, const char *format, ErrorCode code, Error **error) {
    const char *implied_format = file_format_from_path(path);
    if (implied_format && g_strv_contains(BINARY_FORMATS, implied_format))
        return fail(error, code,
                    "%s: Ration does not write .%s files; it writes .csv, .tsv, .json and .jsonl", path,
                    implied_format);
    return !implied_format || !format || g_str_equal(implied_format, format) ||
           fail(error, code, "%s: the extension says %s, but the format is %s", path, implied_format, format);
}
