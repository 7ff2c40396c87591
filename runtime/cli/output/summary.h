// The summary line that is logged on a terminal at the end of a run.
#pragma once

#include "cli/app.h"

// "12 sent, 3 cached, 1 retried, waited 41 s; left: acme day 288 of 300". Logs nothing if no call finished.
void summary_log(const App *app);
