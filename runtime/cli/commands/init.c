// `ration init`: copies stdlib/starter/ into a directory, and runs stdlib/ration/stubs.lua to write the
// editor stubs.
#include <errno.h>
#include <stdio.h>

#include "base/embedded.h"
#include "cli/workflow.h"

#define STARTER_DIRECTORY "starter/"

static bool fail_to_write(const char *path, Error **error) {
    return fail(error, ERROR_NOT_SAVED, "cannot create %s: %s", path, g_strerror(errno));
}

static bool create_if_absent(const char *path, Slice content, Error **error) {
    FILE *file = fopen(path, "wxe");
    if (!file && errno == EEXIST) {
        printf("kept     %s (it was already there)\n", path);
        return true;
    }
    if (!file)
        return fail_to_write(path, error);
    bool is_written = fwrite(content.data, 1, content.length, file) == content.length;
    if (fclose(file) != 0 || !is_written) {
        fail_to_write(path, error);
        remove(path);
        return false;
    }
    printf("created  %s\n", path);
    return true;
}

// `directory` is NULL for the working directory.
static bool copy_starter_files(const char *directory, Error **error) {
    if (directory && g_mkdir_with_parents(directory, 0777) != 0)
        return fail_to_write(directory, error);
    for (const EmbeddedFile *file = embedded_files; file->path; file++) {
        if (!g_str_has_prefix(file->path, STARTER_DIRECTORY))
            continue;
        g_autofree char *path =
            g_build_filename(directory ? directory : "", file->path + strlen(STARTER_DIRECTORY), NULL);
        if (!create_if_absent(path, file->content, error))
            return false;
    }
    return true;
}

static ExitStatus write_stubs(const char *directory) {
    g_autoptr(Error) error = NULL;
    g_autofree char *config =
        directory && !g_getenv("RATION_CONFIG") ? g_build_filename(directory, "ration.yaml", NULL) : NULL;
    g_autoptr(App) app = app_open((AppOptions){config, .engine = ENGINE_DEFAULTS}, &error);
    if (!app) {
        error_append(error, "; the editor stubs are not written");
        return command_fail(error);
    }
    g_autofree char *param = g_strconcat("folder=", directory ? directory : "", NULL);
    Script script = {"init", slice_from_string("return require 'ration.stubs'()"),
                     .params = (const char *[]){param, NULL}};
    return workflow_run(app, &script, OUTPUT_AUTO);
}

static ExitStatus execute_init_command(const Command *command, char **arguments) {
    g_autoptr(Error) error = NULL;
    g_auto(GStrv) operands = command_parse(command, arguments, NULL, 0, 1, &error);
    if (!operands || !copy_starter_files(operands[0], &error))
        return command_fail(error);
    ExitStatus status = write_stubs(operands[0]);
    if (status != EXIT_DONE)
        return status;
    puts("\nTry it on synthetic data, which spends nothing:");
    if (operands[0]) {
        g_autofree char *directory = g_shell_quote(operands[0]);
        printf("  cd %s\n", directory);
    }
    puts("  ration run workflow.lua --sandbox");
    return EXIT_DONE;
}

const Command init_command = {
    .name = "init",
    .operands = "[DIR]",
    .summary = "Start a project: write a ration.yaml, a first workflow and editor stubs",
    .details =
        "A file that is already there is left as it is. Only the stubs, under .ration/, are overwritten:\n"
        "run it again after changing providers.",
    .run = execute_init_command,
};
