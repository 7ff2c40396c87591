// The overview: limits, spending, jobs and runs.

const JOBS_PER_PAGE = 25;

function getGaugeState(limit) {
  if (limit.left == null) return "unknown";
  if (limit.paused_until) return "paused";
  return limit.left <= 0 ? "spent" : limit.left <= limit.max / 5 ? "low" : "open";
}

function gaugeNotes(limit, now) {
  const when = (label, time) => h("span", { title: time }, `${label} ${distance(seconds(time), now)}`);
  if (limit.left == null) return h("span", { title: `ration quota set ${limit.provider} ${limit.limit} --left N` }, "give it with ", h("code", "ration quota set"));
  return [
    limit.paused_until && h("b", when("paused, resumes", limit.paused_until)),
    limit.resets_at && when("resets", limit.resets_at),
    limit.reserved > 0 && h("span.held", `${count(limit.reserved)} reserved for ${limit.reserved_for}`),
  ];
}

function gauge(limit, now) {
  const known = limit.left != null;
  const meter = known && { role: "meter", "aria-valuenow": limit.used, "aria-valuemax": limit.max };
  return h(".gauge", { "data-state": getGaugeState(limit) },
    h(".reading",
      h("span.name", limit.limit),
      known
        ? h("span.left", limit.at_most && limit.left > 0 && "at most ", h("b", count(limit.left)), ` of ${count(limit.max)} left`)
        : h("span.left", h("b", "unknown"))),
    h(".track", { ...meter, "aria-label": `${limit.limit}, used` },
      limit.used > 0 && h("i.used", { "--size": percent(limit.used, limit.max) }),
      limit.reserved > 0 && h("i.reserved", { "--size": percent(limit.reserved, limit.max) })),
    h(".notes", gaugeNotes(limit, now)));
}

// Providers without usage are collapsed, unless no provider has any.
function limitCards({ limits, spending, now }) {
  const providers = new Map();
  for (const limit of limits) providers.set(limit.provider, [...(providers.get(limit.provider) ?? []), limit]);
  const isInUse = ([name, providerLimits]) =>
    spending.providers.some((entry) => entry.name === name) || providerLimits.some((limit) => limit.used > 0 || limit.paused_until || limit.reserved);
  const card = ([name, providerLimits]) => h("section.card.provider", h("h3", name), h(".gauges", providerLimits.map((limit) => gauge(limit, now))));
  const busy = [...providers].filter(isInUse), idle = [...providers].filter((entry) => !isInUse(entry));
  const names = idle.map(([name]) => name).join(", ");
  return h("section.limits",
    (busy.length ? busy : idle).map(card),
    busy.length > 0 && idle.length > 0 && h("details", h("summary", `Nothing spent: ${names}`), h(".limits", idle.map(card))));
}

function spendingCard({ spending: { from, step, providers }, now }) {
  const color = (index) => `color-${(index % 8) + 1}`;
  const column = (_, bucket) => {
    const start = from + bucket * step, date = new Date(start * 1000);
    const lines = providers.filter(({ sent }) => sent[bucket]).map(({ name, sent }) => `${name}: ${count(sent[bucket])}`);
    return {
      parts: providers.map(({ sent }, index) => [color(index), sent[bucket]]),
      title: [`From ${clock(start, now)}`, ...lines].join("\n"),
      label: date.getHours() % 4 === 0 && date.getMinutes() < step / 60 ? hourFormat.format(date) : null,
    };
  };
  return h("figure.card.spending",
    caption("Spending", "Requests sent in each half hour of the last day",
      legend(...providers.map(({ name, sent }, index) => [color(index), [name, " ", h("b", count(sum(sent)))]]))),
    providers.length ? columnChart(providers[0].sent.map(column)) : h("p.empty", "No calls in the last day."));
}

function keyFigures({ spending, jobs, states, now }) {
  const total = (kind) => sum(spending.providers.map((provider) => sum(provider[kind])));
  const [nextJob] = jobs.filter(({ next }) => next[0]).sort((a, b) => a.next[0].localeCompare(b.next[0]));
  return h("dl.figures",
    figure("Requests sent", count(total("sent")), `${counted(total("failed"), "call")} failed, last 24 h`),
    figure("Saved by the cache", count(total("cached")), "calls, last 24 h"),
    figure("Running", count(states.running), `${count(states.parked)} parked at a limit`),
    figure("Next job", nextJob ? distance(seconds(nextJob.next[0]), now) : "none", nextJob?.name ?? "is scheduled"));
}

// Jobs whose last run is unfinished or failed are sorted first.
function jobsCard({ jobs, now }, route) {
  const isHealthy = (job) => !["failed", "retrying", "parked", "running", "killed"].includes(job.last?.state);
  const first = Math.min(+route.jobs || 0, jobs.length - 1), end = Math.min(first + JOBS_PER_PAGE, jobs.length);
  const row = ({ name, schedule, last, next }) => [
    h("a", { href: link({ job: name }), title: "Show only its runs" }, name),
    h("span.muted", schedule),
    last ? h("a.plain", { href: link({ run: last.run }), title: last.error?.message }, badge(last.state)) : h("span.muted", "never"),
    last?.resumes_at ? ["resumes ", moment(last.resumes_at, now)] : moment(last?.started_at, now),
    moment(next[0], now),
  ];
  const sorted = [...jobs].sort((a, b) => isHealthy(a) - isHealthy(b));
  return h("figure.card.jobs",
    caption("Jobs", "Their last and next runs"),
    table(["Job", "Schedule", "Last run", "", "Next run"], sorted.slice(first, end).map(row)),
    jobs.length > JOBS_PER_PAGE &&
      pager(`${first + 1}–${end} of ${count(jobs.length)}`,
        ["Previous", first > 0 && { ...route, jobs: Math.max(first - JOBS_PER_PAGE, 0) }],
        ["Next", end < jobs.length && { ...route, jobs: end }]));
}

const runName = (run) => run.job ?? (run.command === "call" ? run.script : run.script.split("/").pop());

function runsCard({ runs, has_older, now }, route) {
  const row = (run) => [
    h("a", { href: link({ run: run.id }), title: run.folder }, h("span.id", run.id), shorten(runName(run), 48)),
    [badge(run.state), run.error && h("small", { title: run.error.message }, " ", run.error.code)],
    moment(run.started_at, now),
    run.seconds != null ? span(run.seconds) : null,
    ...[run.sent, run.cached, run.failed].map((number) => (number ? count(number) : h("span.muted", "0"))),
  ];
  return h("figure.card.runs",
    caption(route.job ? `Runs of ${route.job}` : "Runs", "Newest first", route.job && h("a", { href: "#" }, "Show all runs")),
    runs.length ? table(["Run", "State", "Started", "#Took", "#Sent", "#Cached", "#Failed"], runs.map(row)) : h("p.empty", "No runs yet."),
    (has_older || !!route.before) &&
      pager("", ["Newest", route.before && { ...route, before: null }], ["Older", has_older && { ...route, before: runs.at(-1).id }]));
}

const overviewView = (data, route) => [
  h("p.notice", { hidden: data.problem ? null : "" }, `The last good configuration is shown, since: ${data.problem}`),
  keyFigures(data),
  limitCards(data),
  spendingCard(data),
  data.jobs.length > 0 && jobsCard(data, route),
  runsCard(data, route),
];
