#include "base/system/shared_library.h"

#include <dlfcn.h>
#include <string.h>

bool shared_library_load(const char *file_name, const LibrarySymbol *symbols, void *functions, ErrorCode code,
                         Error **error) {
    void *library = dlopen(file_name, RTLD_NOW);
    for (; library && symbols->name; symbols++) {
        void *address = dlsym(library, symbols->name);
        if (!address)
            break;
        memcpy((char *)functions + symbols->offset, (const void *)&address, sizeof address);
    }
    return !symbols->name || fail(error, code, "%s", dlerror());
}
