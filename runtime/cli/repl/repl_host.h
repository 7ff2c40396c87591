// The Lua module ration.repl.host: the C functions that the REPL's Lua code needs.
// stdlib/ration/meta/repl_host.lua documents them.
#pragma once

#include "cli/output/output.h"
#include "lua/vm.h"

typedef struct {
    OutputFormat format;
    Slice input_text; // the input of the current call into Lua
    int entry_number; // the number that the prompt shows
    bool has_quit;
} ReplHost;

// `host` must outlive the VM.
void repl_host_install(ReplHost *host, Vm *vm);
