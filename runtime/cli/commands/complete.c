// Candidates come from a command's options and usage lines, as --help prints them, so a new command needs no
// code here.
#include "cli/commands/complete.h"

#include <stdio.h>

#include "cli/candidates.h"

static ExitStatus print_candidates(Candidates *candidates) {
    printf("%s\n%s", candidates->path_kind ? candidates->path_kind : "words", candidates->lines->str);
    g_string_free(candidates->lines, true);
    return EXIT_DONE;
}

// Returns the option that `word` names if it takes a value, or NULL.
static const GOptionEntry *find_option_with_value(const GOptionEntry *options, const char *word) {
    g_autofree char *name = g_strndup(word, strcspn(word, "="));
    for (; options && options->long_name; options++) {
        bool is_long = g_str_has_prefix(name, "--") && g_str_equal(name + 2, options->long_name);
        bool is_short = options->short_name && g_str_equal(name, ((char[]){'-', options->short_name, '\0'}));
        if ((is_long || is_short) && options->arg_description)
            return options;
    }
    return NULL;
}

static void add_options(Candidates *candidates, const GOptionEntry *options) {
    for (; options && options->long_name; options++) {
        g_autofree char *word = g_strconcat("--", options->long_name, NULL);
        if (!(options->flags & G_OPTION_FLAG_HIDDEN))
            candidates_add(candidates, word, options->description);
    }
    candidates_add(candidates, "--help", "Show the options");
}

// `token` is one token of a usage line, such as "set" or "RUN|FILE".
static void add_usage_token(Candidates *candidates, const char *token, const char *description) {
    g_auto(GStrv) choices = g_strsplit(token, "|", 0);
    for (char **choice = choices; *choice; choice++) {
        if (g_ascii_islower(**choice))
            candidates_add(candidates, *choice, description);
        else
            candidates_add_for_placeholder(candidates, *choice);
    }
}

// If `operands` match the start of `usage`, such as "set PROVIDER LIMIT", adds the candidates for its next
// token.
static void add_usage(Candidates *candidates, const char *usage, const char *description, char **operands) {
    g_autoptr(GString) stripped_usage = g_string_new(usage);
    g_string_replace(stripped_usage, "[", "", 0);
    g_string_replace(stripped_usage, "]", "", 0);
    bool last_repeats = g_string_replace(stripped_usage, "...", "", 0) > 0;
    g_auto(GStrv) tokens = g_strsplit(stripped_usage->str, " ", 0);
    char **token = tokens;
    for (; *operands && *token; operands++) {
        if (g_ascii_islower(**token) && !g_str_equal(*token, *operands))
            return;
        if (g_str_equal(*token, "PROVIDER"))
            candidates->provider = *operands;
        if (g_str_equal(*token, "OPERATION"))
            candidates->operation = *operands;
        token += token[1] || !last_repeats;
    }
    if (*token)
        add_usage_token(candidates, *token, description);
}

// A line of `command->details` such as "ration quota unpause PROVIDER   lifts its pauses" is also a usage
// line. Such lines take precedence over the subcommand alternatives in `command->operands`.
static void add_operands(Candidates *candidates, const Command *command, char **operands) {
    g_autofree char *pattern = g_strdup_printf("^ration %s (.+?)  +(.*)", command->name);
    g_autoptr(GRegex) usage_line = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) line = NULL;
    bool has_lines = g_regex_match(usage_line, command->details ? command->details : "", 0, &line);
    for (; g_match_info_matches(line); g_match_info_next(line, NULL)) {
        g_autofree char *usage = g_match_info_fetch(line, 1), *description = g_match_info_fetch(line, 2);
        add_usage(candidates, usage, description, operands);
    }
    g_auto(GStrv) usages = g_strsplit(command->operands, " | ", 0);
    for (char **usage = usages; *usage; usage++)
        if (!has_lines || !g_ascii_islower((*usage)[**usage == '[']))
            add_usage(candidates, *usage, NULL, operands);
}

static void complete_arguments(const Command *command, char **words, const GOptionEntry *options) {
    Candidates candidates = {.output_prefix = "", .lines = g_string_new(NULL)};
    g_autoptr(GPtrArray) operands = g_ptr_array_new_null_terminated(1, NULL, true);
    const GOptionEntry *option = NULL; // the option whose value is being parsed
    const char *value = NULL;
    for (words++; *words; words++) {
        bool follows_option = option && !value;
        if (!follows_option)
            option = find_option_with_value(options, *words);
        const char *equals = strchr(*words, '=');
        value = follows_option ? *words : option && equals ? equals + 1 : NULL;
        if (value && words[1] && g_str_equal(option->long_name, "config"))
            candidates.config_file = value;
        if (!value && words[1] && **words != '-')
            g_ptr_array_add(operands, *words);
    }
    const char *last = words[-1];
    g_autofree char *output_prefix = g_strndup(last, value ? value - last : 0);
    candidates.output_prefix = output_prefix;
    candidates.prefix_filter = value ? value : last;
    if (value)
        candidates_add_for_placeholder(&candidates, option->arg_description);
    else if (*last == '-')
        add_options(&candidates, options);
    else
        add_operands(&candidates, command, (char **)operands->pdata);
    print_candidates(&candidates);
}

static ExitStatus complete_command_name(const Command *const *commands, size_t command_count,
                                        const char *prefix, bool is_first) {
    Candidates candidates = {.prefix_filter = prefix, .output_prefix = "", .lines = g_string_new(NULL)};
    for (size_t i = 0; i < command_count; i++)
        candidates_add(&candidates, commands[i]->name, commands[i]->summary);
    if (is_first)
        candidates_add(&candidates, "help", "Show a command's options");
    if (is_first && candidates.lines->len == 0)
        candidates.path_kind = "files";
    return print_candidates(&candidates);
}

ExitStatus complete_command_line(const Command *const *commands, size_t command_count, char **words) {
    char **arguments = words + 1;
    if (!arguments[0] || (!arguments[1] && arguments[0][0] != '-'))
        return complete_command_name(commands, command_count, arguments[0] ? arguments[0] : "", true);
    if (g_str_equal(arguments[0], "help"))
        return complete_command_name(commands, arguments[2] ? 0 : command_count, arguments[1], false);

    // As in cli/main.c: options without a command belong to the REPL, and an unknown word is a script.
    Command command = arguments[0][0] == '-' ? repl_command : run_command;
    for (size_t i = 0; i < command_count; i++) {
        if (g_str_equal(commands[i]->name, arguments[0])) {
            command = *commands[i];
            words = arguments;
        }
    }
    command.parse_hook = complete_arguments;
    return command.run(&command, words);
}
