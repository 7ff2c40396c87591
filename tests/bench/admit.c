// Takes places for acme.quote in the project's ledger, each in a commit of its own, and sends nothing. It
// says "ready", waits for a line, and says "done" after the last.
//   admit COUNT
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "config/config.h"
#include "store/ledger/ledger.h"

static void take_place(Ledger *ledger, Charge *charge) {
    AdmissionDenial obstacle;
    Error *error = NULL;
    ledger_begin(ledger);
    bool is_admitted = ledger_admit(ledger, charge, &obstacle);
    if (!ledger_commit(ledger, &error) || !is_admitted)
        errx(1, "%s", error ? error->message : "the limit is used up");
    ledger_cancel_charge(ledger, charge);
}

int main(int count, char **arguments) {
    if (count != 2)
        errx(2, "usage: admit COUNT");
    Error *error = NULL;
    g_autofree char *location = store_get_default_location();
    g_autoptr(Config) config = config_load(NULL, &error);
    const Provider *provider = config ? config_get_provider(config, "acme", &error) : NULL;
    Store *store = provider ? store_open(location, &error) : NULL;
    if (!store)
        errx(1, "%s", error->message);
    Clock *clock = clock_new_real();
    Ledger *ledger = ledger_new(store, clock);
    Charge *charge = charge_new(provider_get_operation(provider, "quote"), slice_from_string("{}"));

    fputs("ready\n", stderr);
    getchar();
    for (long left = strtol(arguments[1], NULL, 10); left > 0; left--)
        take_place(ledger, charge);
    fputs("done\n", stderr);

    charge_free(charge);
    ledger_free(ledger);
    store_close(store);
    clock_free(clock);
    return 0;
}
