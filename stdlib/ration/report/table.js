// Tables that sort, filter and page. Data reaches the page only as text nodes.
const PAGE_ROWS = 50;
const MAX_PRINTED_ROWS = 5000;
const collator = new Intl.Collator("en", { numeric: true });
const formatCount = (number) => number.toLocaleString("en");

function createElement(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const readCardData = (card) => JSON.parse(card.querySelector(":scope > script")?.textContent ?? "null");
const getDigits = (column, row) => column.exact?.[row] || column.texts[row].replace(/,(?=\d{3}\b)|[$%]/g, "");

// A BigInt where a float would lose digits; NaN for text.
function getNumber(column, row) {
  const digits = getDigits(column, row);
  return /^[+-]?\d{16,}$/.test(digits) ? BigInt(digits) : Number(digits || NaN);
}

// In either direction numbers come first, then text, then what is missing. Ties keep their order.
function sortRowIndices(column, direction) {
  const numbers = column.texts.map((_, row) => getNumber(column, row));
  const sortClasses = column.texts.map((text, row) => (text === "" ? 2 : Number.isNaN(numbers[row]) ? 1 : 0));
  const compare = (a, b) =>
    sortClasses[a] === 0
      ? (numbers[a] > numbers[b]) - (numbers[a] < numbers[b])
      : collator.compare(column.texts[a], column.texts[b]);
  return [...sortClasses.keys()].sort((a, b) => sortClasses[a] - sortClasses[b] || direction * compare(a, b));
}

function createCell(column, row) {
  const text = column.texts[row];
  const href = column.links?.[row];
  const node = createElement("td", {}, href && text ? createElement("a", { href }, text) : text);
  node.className = column.numeric ? "number" : text.length > 40 ? "long" : "";
  node.classList.toggle("missing", text === "");
  if (column.exact?.[row]) node.title = column.exact[row];
  return node;
}

class DataTable {
  constructor(columns) {
    this.columns = columns;
    this.order = this.rows = [...columns[0].texts.keys()];
    this.headings = columns.map((column) => this.createHeading(column));
    this.body = createElement("tbody");
    this.filter = createElement("input", { type: "search", placeholder: "Filter rows", ariaLabel: "Filter rows" });
    this.filter.oninput = () => this.applyFilter();
    this.status = createElement("output");
    this.back = [
      this.createButton("«", "First page", -Infinity),
      this.createButton("‹", "Previous page", -PAGE_ROWS),
    ];
    this.forward = [this.createButton("›", "Next page", PAGE_ROWS), this.createButton("»", "Last page", Infinity)];

    const head = createElement("thead", {}, createElement("tr", {}, ...this.headings));
    const table = createElement("table", {}, head, this.body);
    const pager = createElement("div", { className: "pager" }, this.filter, this.status, ...this.back, ...this.forward);
    pager.hidden = this.order.length <= PAGE_ROWS;
    this.element = createElement(
      "div",
      { className: "sheet" },
      pager,
      createElement("div", { className: "scroller" }, table),
    );
    this.showPage(0);
    addEventListener("beforeprint", () => this.renderRows(0, MAX_PRINTED_ROWS));
    addEventListener("afterprint", () => this.showPage(this.first));
  }

  createHeading(column) {
    const node = createElement("th", { scope: "col", className: column.numeric ? "number" : "" });
    node.append(createElement("button", { type: "button" }, column.label));
    // Cycles through ascending, descending and the original order.
    node.onclick = () => {
      const next = node.ariaSort === "ascending" ? "descending" : node.ariaSort ? null : "ascending";
      for (const heading of this.headings) heading.ariaSort = heading === node ? next : null;
      this.order = next ? sortRowIndices(column, next === "ascending" ? 1 : -1) : [...column.texts.keys()];
      this.applyFilter();
    };
    return node;
  }

  createButton(sign, ariaLabel, rows) {
    const onclick = () => this.showPage(this.first + rows);
    return createElement("button", { type: "button", ariaLabel, onclick }, sign);
  }

  applyFilter() {
    const query = this.filter.value.trim().toLowerCase();
    const matchesQuery = (column, row) =>
      column.texts[row].toLowerCase().includes(query) || (column.numeric && getDigits(column, row).includes(query));
    this.rows = query
      ? this.order.filter((row) => this.columns.some((column) => matchesQuery(column, row)))
      : this.order;
    this.showPage(0);
  }

  showPage(first) {
    const last = Math.max(0, Math.ceil(this.rows.length / PAGE_ROWS) - 1) * PAGE_ROWS;
    this.first = Math.min(Math.max(first, 0), last);
    for (const button of this.back) button.disabled = this.first === 0;
    for (const button of this.forward) button.disabled = this.first === last;
    this.renderRows(this.first, PAGE_ROWS);
  }

  renderRows(first, maxRows) {
    const visibleRows = this.rows.slice(first, first + maxRows);
    this.body.replaceChildren(
      ...visibleRows.map((row) => createElement("tr", {}, ...this.columns.map((column) => createCell(column, row)))),
    );
    const last = first + visibleRows.length;
    const range = `Rows ${formatCount(first + 1)}–${formatCount(last)} of ${formatCount(this.rows.length)}`;
    const filtered = this.rows === this.order ? "" : `, filtered from ${formatCount(this.order.length)}`;
    this.status.value = (visibleRows.length ? range : "No rows") + filtered;
  }
}

for (const card of document.querySelectorAll(".table")) {
  card.querySelector(".sheet")?.replaceWith(new DataTable(readCardData(card).columns).element);
}
