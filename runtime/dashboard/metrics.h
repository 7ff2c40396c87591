// Writes the dashboard's metrics in the Prometheus text format.
#pragma once

#include "base/slice.h"

// `overview` is from status_view_write_overview.
void metrics_write(Slice overview, GString *out);
