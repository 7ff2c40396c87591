// The view of one run: its calls and waits over time, and its log.

const formatPairs = (object) =>
  Object.entries(object).map(([name, value]) => `${name}=${typeof value === "string" ? value : JSON.stringify(value)}`).join("  ");

function runHeader({ run, now }) {
  const details = [run.script, shorten(formatPairs(run.params), 400)].filter(Boolean).join("  ");
  return h("header",
    h("p", h("a", { href: "#" }, "← Overview")),
    h("h1", `Run ${run.id} · ${runName(run)} `, badge(run.state)),
    h("p", h("code", { title: `In ${run.folder}` }, details)),
    run.error && h("p.notice.failure", h("b", run.error.code), " ", run.error.message),
    run.reopens_at && h("p", "The limit opens: ", moment(run.reopens_at, now)));
}

function runFigures({ run, now }) {
  const started = seconds(run.started_at), took = run.seconds ?? (run.state === "running" ? now - started : null);
  return h("dl.figures",
    figure("Started", clock(started, now), distance(started, now)),
    figure(run.state === "running" ? "Running for" : "Took", took == null ? "–" : span(took), run.sittings > 1 ? `resumed ${counted(run.sittings - 1, "time")}` : ""),
    figure("Requests sent", count(run.sent), `${counted(run.cached, "call")} from the cache`),
    figure("Calls answered", count(run.answered), `${count(run.failed)} failed`));
}

function timelineCard({ run, timeline: { seconds: length, sent, cached, failed, slices } }) {
  const column = ({ first, waiting }, index) => {
    const since = span((length * index) / slices.length);
    return {
      parts: [["sent", sent[index]], ["cached", cached[index]], ["failed", failed[index]]],
      title: `After ${since}\n${count(sent[index])} sent, ${count(cached[index])} cached, ${count(failed[index])} failed, ${count(waiting)} waiting`,
      label: index % (slices.length / 4) === 0 ? (index ? since : "start") : null,
      href: first ? link({ run: run.id, first }) : null,
      shaded: waiting > 0,
    };
  };
  return h("figure.card.timeline",
    caption("Timeline", "Choose a column to see its calls",
      legend(["sent", "sent"], ["cached", "cached"], ["failed", "failed"], ["waiting", "waiting"])),
    columnChart(slices.map(column)));
}

const formatWait = (wait) => `${wait.limit ? `${wait.cause} ${wait.limit}` : wait.cause}: ${span(wait.seconds)}`;

function callRow(call, from, length) {
  const bar = (kind, start, size) => h(`i.${kind}`, { "--at": percent(start - from, length), "--size": percent(size, length) });
  const hasFailed = call.error && !call.stopped;
  const kind = call.stopped ? "waiting" : hasFailed ? "failed" : call.attempts ? "sent" : "cached";
  const outcome = call.error?.code ?? (call.attempts ? call.status : call.source);
  const argumentText = typeof call.arguments === "string" ? call.arguments : formatPairs(call.arguments);
  const waited = sum(call.waits.map((wait) => wait.seconds));
  return [
    h(".call", { title: shorten(argumentText, 2000) }, `${call.provider}.${call.operation} `, h("span.muted", shorten(argumentText, 200))),
    [h(hasFailed ? "span.bad" : "span", { title: call.error?.message }, outcome), call.attempts > 1 && h("small", ` ${call.attempts} tries`)],
    waited > 0 && h("span", { title: call.waits.map(formatWait).join("\n") }, h("small", call.waits[0].limit ?? call.waits[0].cause), " ", span(waited)),
    span(Math.max(call.end - call.start - waited, 0)),
    h(".lane", bar(kind, call.start, call.end - call.start), call.waits.map((wait) => bar("waiting", call.start + wait.after, wait.seconds))),
  ];
}

function callsCard({ run, calls, count: total, first, page }) {
  const from = Math.min(...calls.map((call) => call.start)), to = Math.max(...calls.map((call) => call.end));
  const last = first + calls.length - 1, routeAt = (number) => ({ run: run.id, first: Math.max(number, 1) });
  const axis = h(".ends", h("span", span(from)), h("span", span(to)));
  return h("figure.card.calls",
    caption("Calls", "In the order in which they ended"),
    table(["Call", "Outcome", "#Waited", "#Took", axis], calls.map((call) => callRow(call, from, to - from))),
    total > calls.length &&
      pager(`${count(first)}–${count(last)} of ${count(total)}`,
        ["First", first > 1 && routeAt(1)], ["Previous", first > 1 && routeAt(first - page)],
        ["Next", last < total && routeAt(last + 1)], ["Last", last < total && routeAt(total - page + 1)]));
}

const runView = (data) => [
  runHeader(data),
  runFigures(data),
  data.calls.length > 0 && timelineCard(data),
  h("figure.card.log", caption("Log", ""), data.log ? h(".tail", h("pre", data.log)) : h("p.empty", data.run.state === "running" && !data.run.job ? "The log appears when the run ends." : "Nothing was logged.")),
  data.calls.length > 0 ? callsCard(data) : h("p.card.empty", "This run has made no calls."),
];
