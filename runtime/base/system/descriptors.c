#include "base/system/descriptors.h"

#include <fcntl.h>
#include <unistd.h>

size_t descriptors_get_limit(void) {
    return (size_t)sysconf(_SC_OPEN_MAX);
}

size_t descriptors_count_available(size_t max_count) {
    size_t count = 0;
    for (size_t descriptor = 0, limit = descriptors_get_limit(); descriptor < limit && count < max_count;
         descriptor++)
        count += fcntl((int)descriptor, F_GETFD) < 0;
    return count;
}
