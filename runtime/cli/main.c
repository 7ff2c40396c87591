// The entry point: prepares the process and dispatches to a command.
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/system/descriptors.h"
#include "base/system/memory.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/commands/complete.h"

// In the order in which --help lists them.
static const Command *const COMMANDS[] = {
    &repl_command,  &run_command,      &call_command,   &plan_command,   &runs_command,
    &show_command,  &resume_command,   &replay_command, &export_command, &gc_command,
    &jobs_command,  &schedule_command, &quota_command,  &store_command,  &providers_command,
    &check_command, &init_command,     &login_command,  &logout_command, &dashboard_command,
    &mcp_command,   &sandbox_command,  &demo_command,
};

static ExitStatus print_help(void) {
    puts("Ration runs Lua workflows against APIs with quotas.\n\n"
         "Usage:\n"
         "  ration [OPTION]...\n"
         "  ration COMMAND [OPTION]...\n"
         "  ration FILE.lua [OPTION]...\n\n"
         "Commands:");
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        printf("  %-11s%s\n", COMMANDS[i]->name, COMMANDS[i]->summary);
    puts("\n`ration help COMMAND` shows a command's options, and `ration --version` the version.");
    return EXIT_DONE;
}

static const Command *find_command(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        if (g_str_equal(COMMANDS[i]->name, name))
            return COMMANDS[i];
    return NULL;
}

static ExitStatus reject_unknown_command(const char *argument) {
    const char *names[G_N_ELEMENTS(COMMANDS) + 2] = {"help"};
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        names[i + 1] = COMMANDS[i]->name;
    const char *nearest = text_find_closest(argument, names);
    g_autoptr(Error) error = error_new(ERROR_INVALID_CONFIG, "unknown command `%s`; ", argument);
    if (argument[0] == '-')
        error_append(error, "options go after the command");
    else if (nearest)
        error_append(error, "did you mean `%s`?", nearest);
    else
        error_append(error, "see `ration --help`");
    return command_fail(error);
}

static ExitStatus print_command_help(char *name) {
    if (!name || name[0] == '-' || g_str_equal(name, "help"))
        return print_help();
    const Command *command = find_command(name);
    return command ? command->run(command, (char *[]){name, "--help", NULL}) : reject_unknown_command(name);
}

// A #! line passes the script's path, which has a slash but need not end in .lua.
static bool is_script_path(const char *argument) {
    return argument[0] != '-' && (g_str_has_suffix(argument, ".lua") || strchr(argument, '/'));
}

// Options without a command belong to the REPL. Options before a command or a script are a usage error.
static bool is_repl_invocation(char **arguments) {
    for (char **argument = arguments; *argument; argument++)
        if (find_command(*argument) || g_str_has_suffix(*argument, ".lua"))
            return false;
    return arguments[0][0] == '-';
}

static void ignore_signal(G_GNUC_UNUSED int signal_number) {
}

static void prepare_process(void) {
    // Text is UTF-8 in any locale, and numbers always have a decimal point.
    setlocale(LC_CTYPE, "C.UTF-8");
    // A handler, unlike SIG_IGN, is not inherited by the programs that a script runs.
    const struct sigaction ignore_action = {.sa_handler = ignore_signal, .sa_flags = SA_RESTART};
    sigaction(SIGPIPE, &ignore_action, NULL);
    sigaction(SIGXFSZ, &ignore_action, NULL);
    // The descriptor of a closed standard stream would be reused for the next socket or store. Writes to a
    // read-only /dev/null still fail.
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

// libuv aborts when it runs out of file descriptors.
static bool check_descriptors(Error **error) {
    size_t required_count = MIN_DESCRIPTORS - (STDERR_FILENO + 1),
           available_count = descriptors_count_available(required_count);
    return available_count == required_count ||
           fail(
               error, ERROR_INVALID_CONFIG,
               "insufficient file descriptors: %zu available, %zu required; raise the limit with `ulimit -n`",
               available_count, required_count);
}

// EPIPE is not an error: the reader, such as head, needs no more output.
static bool flush_stdout(Error **error) {
    return fflush(stdout) == 0 || errno == EPIPE ||
           fail(error, ERROR_NOT_SAVED, "cannot write to stdout: %s", g_strerror(errno));
}

static ExitStatus dispatch_command(int argument_count, char **arguments) {
    if (argument_count < 2)
        return repl_command.run(&repl_command, arguments);
    const char *argument = arguments[1];
    if (g_strv_contains((const char *[]){"help", "--help", "-h", NULL}, argument))
        return print_command_help(arguments[2]);
    if (g_str_equal(argument, "complete"))
        return complete_command_line(COMMANDS, G_N_ELEMENTS(COMMANDS), arguments + 1);
    if (g_str_equal(argument, "--version")) {
        puts("ration " RATION_VERSION);
        return EXIT_DONE;
    }
    const Command *command =
        g_str_equal(argument, work_command.name) ? &work_command : find_command(argument);
    if (command)
        return command->run(command, arguments + 1);
    if (is_script_path(argument))
        return run_command.run(&run_command, arguments);
    if (is_repl_invocation(arguments + 1))
        return repl_command.run(&repl_command, arguments);
    return reject_unknown_command(argument);
}

// Runs before the constructors of the shared libraries, which allocate memory.
static void (*const PREINITIALIZER)(void)
    __attribute__((section(".preinit_array"), used)) = memory_install_handlers;

int main(int argument_count, char **arguments) {
    prepare_process();
    g_autoptr(Error) error = NULL;
    if (!check_descriptors(&error))
        return command_fail(error);
    ExitStatus status = dispatch_command(argument_count, arguments);
    if (status == EXIT_DONE && !flush_stdout(&error))
        return command_fail(error);
    return status;
}
