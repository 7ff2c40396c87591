// The version of Ration.
#pragma once

#define RATION_VERSION "0.1.0"
