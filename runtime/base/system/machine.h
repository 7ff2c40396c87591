// A stable identifier of this machine.
#pragma once

// Returns a new string that is equal for every process and user of a machine, and differs between machines.
char *machine_get_id(void);
