#include "base/system/machine.h"

#include <glib.h>

// Combines the host name with /etc/machine-id: host names are not unique, a cloned image copies the id, and a
// container may have none. The id is confidential, so only an HMAC keyed with it is returned.
char *machine_get_id(void) {
    g_autofree char *id = NULL;
    gsize length = 0;
    g_file_get_contents("/etc/machine-id", &id, &length, NULL);
    g_autofree char *message = g_strconcat("ration ", g_get_host_name(), NULL);
    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)(id ? id : ""), length, message, -1);
}
