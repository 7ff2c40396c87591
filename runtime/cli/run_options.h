// The options and NAME=VALUE pairs of the commands that make calls.
#pragma once

#include "cli/app.h"
#include "cli/command.h"
#include "cli/output/output.h"

// --param, for a command's GOptionEntry list.
#define PARAM_OPTION(params) \
    { "param", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, params, "Set one of ration.params", "NAME=VALUE" }

#define FORMAT_OPTION(format) \
    { "format", 0, 0, G_OPTION_ARG_STRING, format, "Print a table, json, jsonl, csv or tsv", "FORMAT" }

#define ALLOW_COMMANDS_OPTION(flag) \
    { "allow-commands", 0, 0, G_OPTION_ARG_NONE, flag, "Let a sandbox or a replay run commands", NULL }

// The parsed options that are common to all commands that make calls.
typedef struct {
    AppOptions app;
    OutputFormat format;
    char *config_file; // owned; `app` borrows it
    bool no_journal;
    // Every option except --param and --allow-*, as arguments that are valid in any working directory.
    GStrv option_arguments;
} RunOptions;

// Like command_parse, with the common options added to `command_options`.
GStrv run_options_parse(const Command *command, char **arguments, const GOptionEntry *command_options,
                        guint min_operands, guint max_operands, RunOptions *out, Error **error);
void run_options_clear(RunOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RunOptions, run_options_clear)

// Returns the NAME of NAME=VALUE or NAME:=JSON.
Slice pair_get_name(const char *pair);

// Checks that each of `pairs`, which may be NULL, is NAME=VALUE, and that no name is repeated.
bool pairs_check(const char *const *pairs, Error **error);
