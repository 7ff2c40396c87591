// Chart tooltips (pointer and arrow keys) and data tables. Concatenated after table.js, whose functions it uses.
function setStyles(node, properties) {
  for (const [name, value] of Object.entries(properties)) node.style.setProperty(name, value);
  return node;
}

class ChartTooltip {
  constructor(card, { columns, xs, scale }) {
    [this.x, ...this.series] = columns;
    this.scale = scale;
    this.area = card.querySelector(".area");
    this.horizontal = card.querySelector(".horizontal") !== null;
    this.classes = [...this.area.querySelectorAll(".series")].map((group) => group.getAttribute("class"));
    this.positions = xs
      ? xs.map((x) => (xs.length > 1 ? (x - xs[0]) / (xs.at(-1) - xs[0]) : 0.5))
      : this.x.texts.map((_, index, all) => (index + 0.5) / all.length);
    this.layer = this.area.appendChild(createElement("div", { className: "hover", role: "status" }));

    const svg = this.area.firstElementChild;
    svg.onpointermove = svg.onpointerdown = (event) => this.show(this.findNearestIndex(event));
    svg.onpointerleave = (event) => event.pointerType === "touch" || this.layer.replaceChildren();
    svg.onblur = () => this.layer.replaceChildren();
    svg.onkeydown = (event) => this.handleKey(event);
  }

  findNearestIndex({ clientX, clientY }) {
    const box = this.area.getBoundingClientRect();
    const at = this.horizontal ? (clientY - box.top) / box.height : (clientX - box.left) / box.width;
    const after = this.positions.findIndex((position) => position >= at);
    if (after < 0) return this.positions.length - 1;
    return at - this.positions[after - 1] < this.positions[after] - at ? after - 1 : after;
  }

  handleKey(event) {
    const steps = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, Home: -Infinity, End: Infinity };
    if (event.key === "Escape") this.layer.replaceChildren();
    if (!(event.key in steps)) return;
    event.preventDefault();
    this.show(Math.min(Math.max((this.index ?? -1) + steps[event.key], 0), this.positions.length - 1));
  }

  createMarker(number, index) {
    const { low, high, log } = this.scale;
    const scaled = log ? Math.log : Number;
    const height = (scaled(Number(getNumber(this.series[number], index))) - scaled(low)) / (scaled(high) - scaled(low));
    const marker = createElement("div", { className: `marker ${this.classes[number]}` });
    return setStyles(marker, { bottom: `${height * 100}%` });
  }

  show(index) {
    this.index = index;
    const at = this.positions[index];
    const tip = createElement("div", { className: "tip" }, createElement("strong", {}, this.x.texts[index]));
    const cursor = createElement("div", { className: this.scale ? "cursor" : "cursor band" });
    setStyles(this.layer, { "--at": `${at * 100}%`, "--size": `${100 / this.positions.length}%` });
    this.layer.replaceChildren(cursor);
    this.series.forEach(({ label, texts }, number) => {
      const value = createElement("b", {}, texts[index] || "–");
      tip.append(createElement("div", { className: this.classes[number] }, createElement("i"), label, value));
      if (this.scale && texts[index]) this.layer.append(this.createMarker(number, index));
    });
    this.layer.append(tip);
    this.positionTooltip(tip, at);
  }

  // Positions `tip` beside the cursor, on the side with more space, clamped to the plot's width.
  positionTooltip(tip, at) {
    const { clientWidth: width, clientHeight: height } = this.area;
    const beside = (length, size, gap) => at * length + (at > 0.5 ? -size - gap : gap);
    const left = this.horizontal ? width : beside(width, tip.offsetWidth, 16);
    const top = this.horizontal ? beside(height, tip.offsetHeight, 18) : 0;
    setStyles(tip, { left: `${Math.min(Math.max(left, 0), width - tip.offsetWidth)}px`, top: `${top}px` });
  }
}

function highlightFromLegend(card) {
  const groups = card.querySelectorAll(".area svg .series");
  const fadeAllBut = (kept) =>
    groups.forEach((group, number) => group.classList.toggle("faded", kept >= 0 && number !== kept));
  card.querySelectorAll(".legend li").forEach((entry, number) => {
    entry.onpointerenter = () => fadeAllBut(number);
    entry.onpointerleave = () => fadeAllBut(-1);
  });
}

for (const card of document.querySelectorAll(".chart")) {
  const data = readCardData(card);
  if (!data) continue;
  new ChartTooltip(card, data);
  highlightFromLegend(card);
  const details = card.querySelector("details");
  details.hidden = false;
  details.addEventListener("toggle", () => details.append(new DataTable(data.columns).element), { once: true });
}
