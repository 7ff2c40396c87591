#include "cli/command.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

GStrv command_parse(const Command *command, char **arguments, const GOptionEntry *options, guint min_operands,
                    guint max_operands, Error **error) {
    if (command->parse_hook) {
        command->parse_hook(command, arguments, options);
        exit(EXIT_DONE);
    }
    g_autofree char *program = g_strconcat("ration ", command->name, NULL);
    g_set_prgname(program);
    g_autoptr(GOptionContext) parser = g_option_context_new(command->operands);
    g_option_context_set_summary(parser, command->summary);
    g_option_context_set_description(parser, command->details);
    if (options)
        g_option_context_add_main_entries(parser, options, NULL);

    g_auto(GStrv) remaining = g_strdupv(arguments);
    g_autoptr(GError) parse_error = NULL;
    if (!g_option_context_parse_strv(parser, &remaining, &parse_error)) {
        fail(error, ERROR_INVALID_CONFIG, "%s; see `%s --help`", parse_error->message, program);
        return NULL;
    }
    guint operand_count = g_strv_length(remaining + 1);
    if (operand_count < min_operands || operand_count > max_operands) {
        fail(error, ERROR_INVALID_CONFIG, "usage: %s%s%s; see `%s --help`", program,
             *command->operands ? " " : "", command->operands, program);
        return NULL;
    }
    return g_strdupv(remaining + 1);
}

bool command_parse_time(const char *option, const char *text, Time *out, Error **error) {
    // GLib's parser requires the seconds.
    g_autoptr(GRegex) short_form = g_regex_new("^([\\d-]{10})[T ](\\d\\d:\\d\\d)(?!:)", 0, 0, NULL);
    g_autofree char *date_and_time = g_strconcat(text, strpbrk(text, "T ") ? "" : "T00:00", NULL);
    g_autofree char *with_seconds = g_regex_replace(short_form, date_and_time, -1, 0, "\\1T\\2:00", 0, NULL);
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) time = with_seconds ? g_date_time_new_from_iso8601(with_seconds, utc) : NULL;
    if (!time || g_date_time_to_unix(time) < 0)
        return fail(error, ERROR_INVALID_CONFIG, "%s takes a time such as 2027-01-04T21:15:00Z, not \"%s\"",
                    option, text);
    *out = g_date_time_to_unix(time) * SECOND + g_date_time_get_microsecond(time);
    return true;
}

ExitStatus exit_status_from_error_code(ErrorCode code) {
    return code == ERROR_INVALID_CONFIG ? EXIT_USAGE
           : error_code_is_quota(code)  ? EXIT_AT_QUOTA
                                        : EXIT_FAILED;
}

void command_print_message(const char *label, const char *text) {
    g_autoptr(GString) line = g_string_new(NULL);
    text_append_printable(line, slice_from_string(text));
    fprintf(stderr, "%s: %s\n", label, line->str);
}

ExitStatus command_fail(const Error *error) {
    command_print_message("ration", error->message);
    return exit_status_from_error_code(error->code);
}
