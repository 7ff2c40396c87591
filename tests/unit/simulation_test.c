// Processes share one store over simulated days, while they crash, clocks are set, and requests fail or are
// late. The provider in provider_model.h must never see a limit exceeded, and no call may be held back that a
// careful client could have sent.
//
// SIMULATION_SEEDS=N runs more seeds, and SIMULATION_SEED=S starts from S, which replays a failure.
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail // base/error.h has its own

#include <glib/gstdio.h>

#include "config/parse/read.h"
#include "provider_model.h"
#include "store/ledger/ledger.h"

enum { STEPS = 800, PROCESSES = 3, ACCOUNTS = 2, VALUES = 12, CROWD = 10 };

#define TRIP (2 * SECOND)
#define JOB_BOUND (10 * MINUTE)
#define DATE_TOLERANCE (3 * SECOND) // how far off a clock can be without a Date showing it
#define ROUNDING (2 * MILLISECOND)

static const Rule RULES[] = {
    {"tick", "per: 5s", 5 * SECOND, BY_CLOCK, 6, .cost = {1, 1, 1, 1}},
    {"minute", "per: minute", MINUTE, BY_CLOCK, 12, .cost = {1, 1, 3, 1}},
    {"hour", "per: hour, zone: " MODEL_ZONE, HOUR, BY_CLOCK, 30, .cost = {1, 1, 1, 1}},
    {"day", "per: day, zone: " MODEL_ZONE, 25 * HOUR, BY_DAY, 60, .cost = {1, 1, 1, 1}},
    {"month", "per: month", 31 * DAY, BY_MONTH, 40, .cost = {[PROFILE] = 1}},
    {"members", "per: day, across: accounts", DAY, BY_CLOCK, 8, .cost = {[ESTIMATE] = 1},
     .is_across_accounts = true},
    {"learned", "per: minute, learn: true", MINUTE, BY_CLOCK, 10, .cost = {1, 1, 1, 1}, .is_learned = true},
    {"burst", "within: 1s", SECOND, ROLLING, 4, .cost = {1, 1, 1, 1}},
    {"rolling", "within: 10m", 10 * MINUTE, ROLLING, 20, .cost = {1, 2, 1, 1}},
    {"values", "within: 1h, distinct: day", HOUR, ROLLING, 5, .cost = {[PROFILE] = 1}, .is_distinct = true},
    {"daily_values", "per: day, distinct: day", DAY, BY_CLOCK, 8, .cost = {[PROFILE] = 1},
     .is_distinct = true},
    {"credits", "", 0, BALANCE, 150, .cost = {[ESTIMATE] = 1, [BACKTEST] = 3}},
    {"connections", "", 0, AT_ONCE, 4, .cost = {1, 1, 1}},
    {"conveyor", "", 0, JOBS_AT_ONCE, 2, .cost = {[BACKTEST] = 1}},
};
#define RULE_COUNT G_N_ELEMENTS(RULES)
#define USUAL_SEEDS (2 * RULE_COUNT)

static const char *const OPERATIONS[] = {"quote", "profile", "estimate", "backtest", "poll"};

// Some hours before summer time begins, and before it ends together with a month; and before a leap day.
static const Time STARTS[] = {1772928000 * SECOND, 1793484000 * SECOND, 1835388000 * SECOND};

typedef enum { WAITING, OUTBOUND, INBOUND, OVER } Stage;

typedef struct Request Request;
struct Request {
    Record record; // first, since the model takes a Request for one
    guint id;
    int process;
    Charge *charge; // NULL once its process is done with it, or dead
    Stage stage;
    Time due;
    Time sent;
    Settlement reply;
    Request *polled;
    bool finds_out_time;
};

typedef struct {
    uint32_t seed;
    GRand *random;
    Time now; // the provider's, which is right
    Time boot;
    Clock *clock;
    char *folder;
    int max[RULE_COUNT]; // 0 for a limit that this provider lacks
    Provider *accounts[ACCOUNTS];
    Ledger *ledgers[PROCESSES];
    GPtrArray *sent; // of Request, owned
    GPtrArray *active;
    guint requests;
    Time paused_until[ACCOUNTS];
    // In some worlds the clock is set while no process runs, which leaves the ledger only the Date of replies
    // to go
    // by. There the network is quick, and neither the calls that go to find out the time nor waits are
    // judged.
    bool is_blind, is_in_doubt;
    int *binding; // how often each rule has held a call back
} World;

G_GNUC_PRINTF(3, 4) static void expect(const World *world, bool condition, const char *format, ...) {
    if (condition)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    print_error("SIMULATION_SEED=%u, at %s: %s\n", world->seed, time_format(world->now).text, problem);
    assert_true(condition);
}

// Nothing here cuts the power, so SQLite need not wait for the disk.
int fdatasync(G_GNUC_UNUSED int file) {
    return 0;
}

int fsync(G_GNUC_UNUSED int file) {
    return 0;
}

static int below(World *world, int bound) {
    return g_rand_int_range(world->random, 0, bound);
}

static bool one_in(World *world, int count) {
    return below(world, count) == 0;
}

static Duration up_to(World *world, Duration longest) {
    return 1 + (Duration)g_rand_double_range(world->random, 0, (double)(longest - 1));
}

static Duration steady(const World *world, Time time) {
    return time - world->boot;
}

// The provider

static void append_limit(GString *yaml, const Rule *rule, int max) {
    const char *size = rule->counting == BALANCE  ? "credits"
                       : rule->counting > BALANCE ? "concurrent"
                                                  : "max";
    g_string_append_printf(yaml, "  %s: {%s: %d, only: [", rule->name, size, max);
    for (Kind kind = 0; kind < OPERATION_COUNT; kind++)
        if (rule->cost[kind])
            g_string_append_printf(yaml, "%s, ", OPERATIONS[kind]);
    g_string_append_printf(yaml, "], %s}\n", rule->yaml);
}

static Provider *describe_account(const World *world, int account) {
    g_autoptr(GString) yaml = g_string_new(NULL);
    g_string_printf(yaml,
                    "url: https://acme.test\naccount: a%d\n"
                    "remote_jobs: {idea: {start: backtest, id: id, poll: poll, argument: id, state: state, "
                    "done: done, at_most: 10m}}\nlimits:\n",
                    account);
    for (size_t i = 0; i < RULE_COUNT; i++)
        if (world->max[i])
            append_limit(yaml, &RULES[i], world->max[i]);
    g_string_append(yaml, "operations:\n");
    for (Kind kind = 0; kind < OPERATION_COUNT; kind++) {
        g_string_append_printf(yaml, "  %s: {get: /, refund: failure, cost: {", OPERATIONS[kind]);
        for (size_t i = 0; i < RULE_COUNT; i++)
            if (world->max[i] && RULES[i].cost[kind] > 1)
                g_string_append_printf(yaml, "%s: %d, ", RULES[i].name, RULES[i].cost[kind]);
        g_string_append(yaml, "}}\n");
    }
    g_autoptr(YamlNode) node = yaml_parse(slice_from_buffer(yaml), "acme.yaml", NULL);
    g_autoptr(GPtrArray) problems = g_ptr_array_new();
    Provider *provider = provider_read("acme", node, problems);
    expect(world, provider, "%s", provider ? "" : ((Error *)problems->pdata[0])->message);
    return provider;
}

static bool applies(const World *world, size_t rule, const Request *request) {
    return world->max[rule] && RULES[rule].cost[request->record.kind];
}

static void judge_arrival(World *world, Request *request) {
    for (size_t i = 0; i < RULE_COUNT; i++) {
        // A request whose sender has died holds no connection.
        if (!applies(world, i, request) || (RULES[i].counting == AT_ONCE && !request->charge))
            continue;
        int used =
            model_used(world->sent, &RULES[i], &request->record, IN_TRUTH,
                       world->now + (world->is_blind && RULES[i].counting != AT_ONCE ? DATE_TOLERANCE : 0));
        expect(world, used <= world->max[i] || request->finds_out_time, "request %u exceeds `%s`: %d of %d",
               request->id, RULES[i].name, used, world->max[i]);
        if (!RULES[i].is_learned)
            continue;
        int left = world->max[i] -
                   model_used(world->sent, &RULES[i], &request->record, IN_TRUTH, world->now) +
                   request->reply.is_free;
        request->reply.report = (RateReport){true, MAX(left, 0), .max = world->max[i]};
    }
}

static RemoteJobState true_state(const World *world, const Request *start) {
    const Facts *truth = &start->record.facts[IN_TRUTH];
    return world->now < truth->job_end    ? REMOTE_JOB_RUNNING
           : truth->job_refund == FOREVER ? REMOTE_JOB_DONE
                                          : REMOTE_JOB_FAILED;
}

static void arrive(World *world, Request *request) {
    Settlement *reply = &request->reply;
    Facts *truth = &request->record.facts[IN_TRUTH];
    reply->date = world->now / SECOND * SECOND;
    truth->arrival = world->now;
    truth->is_free = reply->is_free = one_in(world, 10);
    truth->is_refused = reply->is_throttled = !reply->is_free && one_in(world, 60);
    truth->is_refunded = reply->refunds_credits = reply->is_throttled || one_in(world, 10);
    reply->throttle = (Throttle){ERROR_RATE_LIMITED, .wait = up_to(world, MINUTE)};
    truth->is_free |= request->finds_out_time;
    judge_arrival(world, request);

    truth->job_end = world->now;
    if (request->record.kind == BACKTEST && !reply->is_free && !reply->refunds_credits) {
        truth->job_end += one_in(world, 4) ? JOB_BOUND : up_to(world, MINUTE);
        truth->job_refund = one_in(world, 3) ? truth->job_end : FOREVER;
        reply->job.state = REMOTE_JOB_RUNNING;
    } else if (request->polled) {
        reply->job.state = true_state(world, request->polled);
    }
    request->stage = request->charge ? INBOUND : OVER;
    request->due =
        world->now + up_to(world, !world->is_blind && one_in(world, 10) ? 90 * SECOND : 300 * MILLISECOND);
}

// The processes

static void start_process(World *world, int process) {
    const char *cluster = g_getenv("TEST_POSTGRES");
    g_autofree char *location =
        cluster ? g_strdup_printf("%s?schema=world_%x", cluster, g_str_hash(world->folder))
                : g_build_filename(world->folder, "store", NULL);
    Store *store = store_open(location, NULL);
    assert_non_null(store);
    world->ledgers[process] = ledger_new(store, world->clock);
}

static void abandon(World *world, Request *request) {
    g_clear_pointer(&request->charge, charge_free);
    request->record.facts[IN_TRUTH].hung_up = request->record.facts[AT_WORST].hung_up = world->now;
    if (request->stage != OUTBOUND)
        request->stage = OVER;
}

static void kill_process(World *world, int process) {
    Store *store = ledger_get_store(world->ledgers[process]);
    ledger_free(world->ledgers[process]);
    store_close(store);
    for (guint i = 0; i < world->active->len; i++) {
        Request *request = world->active->pdata[i];
        if (request->process == process && request->charge)
            abandon(world, request);
    }
}

static void crash(World *world, int process) {
    kill_process(world, process);
    start_process(world, process);
}

// Returns false if the process died first, so that the transaction never happened.
static bool commit(World *world, int process) {
    bool dies = one_in(world, 300);
    if (dies)
        crash(world, process);
    else
        assert_true(ledger_commit(world->ledgers[process], NULL));
    return !dies;
}

static bool is_any_in_flight(const World *world, int account, bool as_scout) {
    for (guint i = 0; i < world->active->len; i++) {
        const Request *other = world->active->pdata[i];
        if (other->record.account == account && other->charge && other->sent &&
            (!as_scout || other->charge->is_probe))
            return true;
    }
    return false;
}

// Whether a careful client would still hold the request back at `time`.
static bool has_reason(const World *world, const Request *request, const AdmissionDenial *obstacle,
                       Time time) {
    int account = request->record.account;
    if (obstacle->is_pause)
        return time < world->paused_until[account] ||
               (!obstacle->wait && is_any_in_flight(world, account, true));
    size_t i = 0;
    while (!g_str_equal(RULES[i].name, obstacle->limit->name))
        i++;
    world->binding[i]++;
    int used = model_used(world->sent, &RULES[i], &request->record, AT_WORST, time);
    if (!RULES[i].is_learned)
        return used > world->max[i];
    // A reply's count may or may not hold the calls that are in flight beside it, so each can count twice.
    return 2 * used - 1 > world->max[i] || (!obstacle->wait && is_any_in_flight(world, account, false));
}

static void hold_back(World *world, Request *request, const AdmissionDenial *obstacle) {
    Duration wait = obstacle->wait;
    Time last_moment = world->now + (wait == FOREVER ? 366 * DAY : wait) - (wait ? ROUNDING : 0);
    expect(world, has_reason(world, request, obstacle, last_moment) || world->is_blind,
           "request %u waits %s for `%s` without need", request->id, duration_format(wait).text,
           obstacle->limit ? obstacle->limit->name : "a pause");
    request->due = world->now + (wait ? wait : up_to(world, SECOND));
    if (wait > DAY || one_in(world, 4))
        abandon(world, request);
}

static void ask(World *world, Request *request) {
    Ledger *ledger = world->ledgers[request->process];
    // A value that went unjudged would stay open, and could not be judged later either.
    if (world->is_in_doubt && request->record.kind == PROFILE) {
        abandon(world, request);
        return;
    }
    AdmissionDenial obstacle;
    ledger_begin(ledger);
    bool is_admitted = ledger_admit(ledger, request->charge, &obstacle);
    if (!commit(world, request->process))
        return;
    if (!is_admitted) {
        hold_back(world, request, &obstacle);
        return;
    }
    request->finds_out_time = world->is_in_doubt && request->charge->is_probe;
    expect(world, world->now >= world->paused_until[request->record.account] || world->is_blind,
           "request %u goes during a pause", request->id);
    g_ptr_array_add(world->sent, request);
    request->sent = world->now;
    request->record.facts[AT_WORST].arrival = world->now + TRIP;
    request->record.facts[AT_WORST].job_end = world->now + TRIP + JOB_BOUND;
    request->stage = one_in(world, 30) ? INBOUND : OUTBOUND; // the first could not connect
    request->due = world->now + up_to(world, !world->is_blind && one_in(world, 8) ? TRIP : 50 * MILLISECOND);
}

static void note_job(World *world, Request *request) {
    Facts *known = &(request->polled ? request->polled : request)->record.facts[AT_WORST];
    RemoteJobState state = request->reply.job.state;
    if (!request->polled)
        known->job_end = world->now + (state ? JOB_BOUND : 0);
    else if (state != REMOTE_JOB_RUNNING)
        known->job_end = MIN(known->job_end, world->now);
    if (state == REMOTE_JOB_FAILED)
        known->job_refund = MIN(known->job_refund, world->now);
}

static void note_reply(World *world, Request *request) {
    const Settlement *reply = &request->reply;
    Facts *known = &request->record.facts[AT_WORST];
    known->arrival = MIN(known->arrival, world->now);
    known->is_free = reply->is_free;
    known->is_refused = reply->is_throttled;
    known->is_refunded = reply->refunds_credits;
    world->is_in_doubt = false;
    note_job(world, request);
    Time *paused_until = &world->paused_until[request->record.account];
    if (reply->is_throttled)
        *paused_until = MAX(*paused_until, world->now + reply->throttle.wait);
}

static void settle(World *world, Request *request) {
    Settlement *reply = &request->reply;
    g_autofree char *id = g_strdup_printf("%u", request->polled ? request->polled->id : request->id);
    bool has_left = request->record.facts[IN_TRUTH].arrival, is_lost = has_left && one_in(world, 20);
    if (is_lost)
        *reply = (Settlement){.job.state =
                                  request->record.kind == BACKTEST ? REMOTE_JOB_RUNNING : REMOTE_JOB_NONE};
    reply->sent_at = has_left ? steady(world, request->sent) : 0;
    reply->responded_at = has_left && !is_lost ? steady(world, world->now) : 0;
    reply->job.id = reply->responded_at ? id : NULL;

    Ledger *ledger = world->ledgers[request->process];
    ledger_begin(ledger);
    ledger_settle(ledger, request->charge, reply);
    if (!commit(world, request->process)) {
        reply->responded_at = 0;
        return;
    }
    if (reply->responded_at)
        note_reply(world, request);
    else if (!has_left)
        request->record.facts[AT_WORST].arrival = 0;
    abandon(world, request);
}

// One of the latest jobs whose ids are known, or NULL.
static Request *job_to_poll(World *world, int account) {
    for (guint i = world->sent->len; i-- > 0;) {
        Request *start = world->sent->pdata[i];
        if (start->record.kind == BACKTEST && start->record.account == account && start->reply.responded_at &&
            start->reply.job.state && one_in(world, 2))
            return start;
    }
    return NULL;
}

static void add_request(World *world) {
    Request *request = g_new0(Request, 1);
    Record *record = &request->record;
    request->id = ++world->requests;
    request->process = below(world, PROCESSES);
    request->due = world->now;
    record->account = one_in(world, 5);
    record->kind = below(world, OPERATION_COUNT);
    record->value = below(world, VALUES);
    record->facts[IN_TRUTH] = record->facts[AT_WORST] = (Facts){.hung_up = FOREVER, .job_refund = FOREVER};
    if (record->kind == POLL && !(request->polled = job_to_poll(world, record->account)))
        record->kind = QUOTE;
    g_autofree char *arguments = g_strdup_printf("{\"day\":%d}", record->value);
    request->charge =
        charge_new(provider_get_operation(world->accounts[record->account], OPERATIONS[record->kind]),
                   slice_from_string(arguments));
    g_ptr_array_add(world->active, request);
}

// Time

static void look_at_quota(World *world, int process) {
    g_autoptr(GArray) statuses = g_array_new(false, false, sizeof(LimitStatus));
    assert_true(ledger_get_status(world->ledgers[process], world->accounts[0], statuses, NULL));
}

static Request *first_due(World *world) {
    Request *first = NULL;
    for (guint i = world->active->len; i-- > 0;) {
        Request *request = world->active->pdata[i];
        if (request->stage != OVER) {
            first = first && first->due < request->due ? first : request;
            continue;
        }
        g_ptr_array_remove_index(world->active, i);
        if (!request->sent)
            g_free(request);
    }
    return first;
}

static void move_to(World *world, Time time) {
    clock_skip(world->clock, time - world->now);
    world->now = time;
}

static void run_until(World *world, Time end) {
    for (Request *request; (request = first_due(world)) && request->due <= end;) {
        move_to(world, request->due);
        (request->stage == WAITING ? ask : request->stage == OUTBOUND ? arrive : settle)(world, request);
    }
    move_to(world, end);
}

static void set_clock(World *world) {
    int witness = below(world, PROCESSES);
    Duration step = SECOND + up_to(world, one_in(world, 2) ? MINUTE : 2 * DAY);
    look_at_quota(world, witness);
    for (int process = 0; world->is_blind && process < PROCESSES; process++)
        kill_process(world, process);
    if (world->is_blind)
        run_until(world, world->now + up_to(world, 20 * MINUTE));
    clock_step(world->clock, one_in(world, 2) ? step : -step);
    for (int process = 0; world->is_blind && process < PROCESSES; process++)
        start_process(world, process);
    world->is_in_doubt = world->is_blind;
    look_at_quota(world, witness);
}

// Work comes in bursts, and often just before an edge.
static Duration next_lull(World *world) {
    Duration edge = one_in(world, 100) ? HOUR * (1 + below(world, 8)) : one_in(world, 30) ? MINUTE : 0;
    if (edge)
        return edge - (world->now + up_to(world, 3 * SECOND)) % edge;
    return up_to(world, one_in(world, 150) ? 12 * HOUR : one_in(world, 20) ? 2 * MINUTE : 400 * MILLISECOND);
}

static void take_step(World *world) {
    run_until(world, world->now + next_lull(world));
    if (one_in(world, 150))
        crash(world, below(world, PROCESSES));
    bool sets_clock = one_in(world, 80);
    if (sets_clock)
        set_clock(world);
    int crowd = sets_clock || one_in(world, 50) ? CROWD : world->active->len < CROWD || one_in(world, 2);
    while (crowd--)
        add_request(world);
}

static void open_world(World *world) {
    world->random = g_rand_new_with_seed(world->seed);
    world->now = STARTS[below(world, G_N_ELEMENTS(STARTS))];
    world->clock = clock_new_manual(world->now);
    world->boot = world->now - clock_get_monotonic(world->clock);
    world->folder = g_dir_make_tmp("ration-simulation-XXXXXX", NULL);
    world->sent = g_ptr_array_new_with_free_func(g_free);
    world->active = g_ptr_array_new();
    world->is_blind = world->seed / RULE_COUNT % 3 == 1;
    // Few limits at a time, since a tight one would hide the faults of the others.
    for (size_t i = 0; i < RULE_COUNT; i++)
        if (i == world->seed % RULE_COUNT || one_in(world, 5))
            world->max[i] = RULES[i].cost[PROFILE] + RULES[i].cost[ESTIMATE] + RULES[i].cost[BACKTEST] +
                            below(world, RULES[i].largest);
    for (int account = 0; account < ACCOUNTS; account++)
        world->accounts[account] = describe_account(world, account);
    for (int process = 0; process < PROCESSES; process++)
        start_process(world, process);
}

static void close_world(World *world) {
    for (int process = 0; process < PROCESSES; process++)
        kill_process(world, process);
    run_until(world, world->now + TRIP);
    g_autoptr(GDir) folder = g_dir_open(world->folder, 0, NULL);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(world->folder, name, NULL);
        g_remove(path);
    }
    g_rmdir(world->folder);
    for (int account = 0; account < ACCOUNTS; account++)
        provider_free(world->accounts[account]);
    g_ptr_array_unref(world->active);
    g_ptr_array_unref(world->sent);
    g_free(world->folder);
    clock_free(world->clock);
    g_rand_free(world->random);
}

static uint32_t setting(const char *name, uint32_t usual) {
    return g_getenv(name) ? g_ascii_strtoull(g_getenv(name), NULL, 10) : usual;
}

static void no_limit_is_exceeded_and_no_call_waits_without_need(G_GNUC_UNUSED void **state) {
    uint32_t first = setting("SIMULATION_SEED", 0), count = setting("SIMULATION_SEEDS", USUAL_SEEDS);
    int binding[RULE_COUNT] = {0};
    int64_t sent = 0;
    Duration simulated = 0;
    for (uint32_t seed = first; seed < first + count; seed++) {
        World world = {.seed = seed, .binding = binding};
        open_world(&world);
        for (int step = 0; step < STEPS; step++)
            take_step(&world);
        sent += world.sent->len;
        simulated += steady(&world, world.now);
        close_world(&world);
    }
    print_message("# seeds %u to %u: %" PRId64 " requests in %" PRId64 " days\n", first, first + count - 1,
                  sent, simulated / DAY);
    for (size_t i = 0; count >= USUAL_SEEDS && i < RULE_COUNT; i++)
        assert_true(binding[i] > 0); // or that limit was never put to the test
}

int main(void) {
    g_setenv("TZ", MODEL_ZONE, true);
    tzset();
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_limit_is_exceeded_and_no_call_waits_without_need)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
