// `ration complete WORD...`, which the shell completion scripts in packaging/ call. The last WORD is the one
// at the cursor. The first output line is `words`, `files` or `folders`: the kind of path, if any, that the
// shell should complete itself. Each further line is a candidate, a tab and a description.
#pragma once

#include "cli/command.h"

ExitStatus complete_command_line(const Command *const *commands, size_t command_count, char **words);
