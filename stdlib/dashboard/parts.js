// Formatters and components that both views use. Text enters the page only as text nodes and attribute values.

// h("a.link", { href }, "text", ...): an element. Children that are false, null or undefined are left out.
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

const link = (route) => "#" + new URLSearchParams(Object.entries(route).filter(([, value]) => value));
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const count = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (part, whole) => `${(100 * Math.min(Math.max(part / whole || 0, 0), 1)).toFixed(3)}%`;
const shorten = (text, length) => (text.length > length ? text.slice(0, length) + "…" : text);
const seconds = (time) => Date.parse(time) / 1000;

// Formats a duration of `length` seconds, in at most two units.
function span(length) {
  if (length < 0.9995) return `${Math.round(length * 1000)} ms`;
  if (length < 10) return `${+length.toFixed(1)} s`;
  const whole = Math.round(length);
  const parts = [[whole / 86400, "d"], [(whole / 3600) % 24, "h"], [(whole / 60) % 60, "min"], [whole % 60, "s"]];
  const first = parts.findIndex(([amount]) => amount >= 1);
  const shown = parts.slice(first, first + 2).filter(([amount]) => amount >= 1);
  return shown.map(([amount, unit]) => `${Math.floor(amount)} ${unit}`).join(" ");
}

const HOUR = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const hourFormat = new Intl.DateTimeFormat("en-US", HOUR);
const dayFormat = new Intl.DateTimeFormat("en-US", { ...HOUR, month: "short", day: "numeric" });

// Formats the Unix time `at` in the browser's time zone, with the date unless it is that of `now`.
function clock(at, now) {
  const date = new Date(at * 1000);
  return (date.toDateString() === new Date(now * 1000).toDateString() ? hourFormat : dayFormat).format(date);
}

// Formats the Unix time `at` relative to `now`: "in 5 min" or "5 min ago".
function distance(at, now) {
  const exact = Math.abs(at - now), unit = exact < 600 ? 1 : 60;
  const length = span(Math.max(Math.round(exact / unit) * unit, 1));
  return at > now ? `in ${length}` : `${length} ago`;
}

// A <time> element with the absolute and relative forms of the ISO 8601 timestamp `time`.
const moment = (time, now) =>
  time && h("time", { datetime: time, title: time }, clock(seconds(time), now), " ", h("small", distance(seconds(time), now)));

const badge = (state) => h("span.badge", { "data-state": state }, state);
const caption = (title, detail, ...more) => h("figcaption", h("", h("strong", title), h("span", detail)), ...more);
const legend = (...kinds) => h("ul.legend", kinds.map(([kind, label]) => h(`li.${kind}`, h("i"), label)));

// `columns` are headings; a leading # marks a numeric column.
function table(columns, rows) {
  const cell = (tag, index, content) => h(columns[index]?.startsWith?.("#") ? `${tag}.number` : tag, content);
  const head = columns.map((title, index) => cell("th", index, title.replace?.(/^#/, "") ?? title));
  const body = rows.map((row) => h("tr", row.map((content, index) => cell("td", index, content))));
  return h(".scroller", h("table", h("thead", h("tr", head)), h("tbody", body)));
}

// Each of `steps` is [title, route]. A step without a route is a disabled link.
const pager = (label, ...steps) =>
  h("nav.pager", h("output", label), steps.map(([title, route]) => h("a", { href: route ? link(route) : null }, title)));

const figure = (label, value, context) => h(".card", h("dt", label), h("dd.value", value), h("dd.context", context));

// Returns the smallest of 2, 4, 6, 8, 10, 20, 40... that is at least `maxValue`, so that its half is a round number too.
function getAxisMaximum(maxValue) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(maxValue, 1)));
  return [2, 4, 6, 8, 10].find((step) => step * unit >= maxValue) * unit;
}

// Stacked columns. Each is {parts: [[class, amount]], title, label, href, shaded}.
function columnChart(columns) {
  const top = getAxisMaximum(Math.max(...columns.map(({ parts }) => sum(parts.map(([, amount]) => amount)))));
  const column = ({ parts, title, label, href, shaded }) =>
    h(shaded ? "a.column.shaded" : "a.column", { title, href, "data-label": label, tabindex: href && -1 },
      parts.map(([kind, amount]) => amount > 0 && h(`i.${kind}`, { "--size": percent(amount, top) })));
  return h(".columns", h(".scale", [top, top / 2, 0].map((tick) => h("span", count(tick)))), h(".stacks", columns.map(column)));
}
