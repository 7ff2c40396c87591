// k6 run -e URL=… -e OPERATION=… -e COUNT=… -e CONCURRENCY=… k6.js
import execution from "k6/execution";
import http from "k6/http";
import { Counter } from "k6/metrics";

export const options = { vus: Number(__ENV.CONCURRENCY), iterations: Number(__ENV.COUNT), systemTags: [] };

const sum = new Counter("sum");

// Given a path, k6 too decodes only what it leads to.
const read = {
  quote: (response) => response.json().id + response.json().bars.length,
  facts: (response) =>
    response.json("facts.us-gaap.AccountsPayableCurrent.units.USD").reduce((total, fact) => total + fact.val, 0),
}[__ENV.OPERATION];

export default function () {
  sum.add(read(http.get(`${__ENV.URL}/${__ENV.OPERATION}?id=${execution.scenario.iterationInTest + 1}`)));
}

export function handleSummary(summary) {
  return { stdout: `${summary.metrics.sum.values.count}\n` };
}
