"use strict";
// Names are untrusted, so they reach the page only as text nodes.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const DAY = 864e5, PAGE = 100, now = Date.parse(data.at), filters = byId("filters").elements;
const time = (text) => (text ? Date.parse(text) : Infinity);
const items = data.rows.map((row) => {
  const item = Object.fromEntries(data.columns.map((name, index) => [name, data.values[row[index]]]));
  const path = item.item.startsWith(data.state_dir + "/") ? item.item.slice(data.state_dir.length + 1) : item.item;
  item.name = path + (item.line ? ":" + item.line : "") + (item.part ? ` (${item.part})` : "");
  item.text = [item.item, item.name, item.owner, item.reason].join("\n").toLowerCase();
  item.age = (now - time(item.since)) / DAY;
  item.left = (time(item.due) - now) / DAY;
  item.lasts = time(item.gone);
  return item;
});
const STATES = {
  "Due now": (item) => item.left <= 0,
  "On hold": (item) => item.held,
  "In the vault": (item) => item.layer === "vault",
  "No policy reaches it": (item) => item.unreached,
};
const AGES = [["Under a day", 1], ["1 to 7 days", 7], ["7 to 30 days", 30], ["30 to 90 days", 90], ["90 days to a year", 365], ["Over a year", Infinity]];
const EXPIRIES = [["Due now", 0], ["Within a day", 1], ["1 to 7 days", 7], ["7 to 30 days", 30], ["30 to 90 days", 90], ["Later", Infinity]];
const COLUMNS = [["Item", "name"], ["Tier", "tier"], ["Owner", "owner"], ["Size", "bytes"], ["Age", "age"], ["Rule or hold", "reason"], ["Leaves", "left"], ["Gone for good", "lasts"]];
let shown = items, first = 0, order = null;

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}
const count = (number) => number.toLocaleString("en");
// An entry's bytes are among its file's.
const bytesOf = (some) => some.reduce((sum, item) => sum + (item.line ? 0 : item.bytes), 0);
function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
function grouped(names, nameOf) {
  const groups = new Map(names.map((name) => [name, []]));
  for (const item of shown) groups.get(nameOf(item)).push(item);
  return [...groups];
}
function banded(bands, key, otherwise) {
  const nameOf = (item) => (Number.isFinite(item[key]) ? bands.find(([, most]) => item[key] <= most)[0] : otherwise);
  return grouped([...bands.map(([name]) => name), otherwise], nameOf);
}
function chart(id, bars, spell) {
  const box = byId(id), most = Math.max(1, ...bars.map(([, value]) => value));
  box.replaceChildren();
  for (const [name, value] of bars) {
    add(box, "span", name);
    add(box, "div", "", "bar").style.width = value ? `max(2px, ${(100 * value) / most}%)` : "0";
    add(box, "span", spell(value), "number quiet");
  }
}
const distinct = (some, key) => [...new Set(some.map((item) => item[key]))];

function drawOverview() {
  byId("totals").replaceChildren();
  for (const [name, test] of [["Items", () => true], ...Object.entries(STATES)]) {
    const some = shown.filter(test), card = add(byId("totals"), "div", name);
    add(card, "b", count(some.length));
    add(card, "small", size(bytesOf(some)));
  }
  const sizes = (groups) => groups.map(([name, some]) => [name, bytesOf(some)]);
  const layers = sizes(grouped(distinct(shown, "layer"), (item) => item.layer));
  chart("by-layer", layers.filter(([name]) => name !== "entries").sort((a, b) => b[1] - a[1]), size);
  chart("by-age", sizes(banded(AGES, "age", "Unknown")), size);
  chart("by-expiry", banded(EXPIRIES, "left", "No date").map(([name, some]) => [name, some.length]), count);
}
function drawTable() {
  const body = document.querySelector("tbody"), last = Math.min(first + PAGE, shown.length);
  body.replaceChildren();
  for (const item of shown.slice(first, last)) {
    const row = add(body, "tr");
    add(row, "td", item.name, "name");
    add(add(row, "td", item.tier), "small", item.layer);
    add(row, "td", item.owner || "-");
    add(row, "td", size(item.bytes), "number");
    add(row, "td", item.since ? `${count(Math.max(0, Math.floor(item.age)))} d` : "-", "number");
    const rule = add(row, "td", item.reason, item.held ? "rule held" : "rule");
    if (item.unreached) add(rule, "small", "No policy reaches it", "alert");
    if (item.review) add(rule, "small", `Review by ${item.review.slice(0, 10)}`);
    const leaves = add(row, "td", item.left <= 0 ? "Due now" : item.due?.slice(0, 10) ?? "-", item.left <= 0 ? "alert" : "");
    add(leaves, "small", item.action === "keep" ? item.then ?? "" : item.action);
    add(row, "td", item.gone?.slice(0, 10) ?? "No date", item.gone ? "" : "quiet");
  }
  byId("range").textContent = shown.length ? `${count(first + 1)} to ${count(last)} of ${count(shown.length)}` : "No item matches.";
  byId("back").disabled = first === 0;
  byId("on").disabled = last === shown.length;
}
function update() {
  const words = filters.text.value.toLowerCase().split(/\s+/), state = STATES[filters.state.value] ?? (() => true);
  const chosen = ["tier", "layer", "agent"].map((key) => [key, filters[key].value]).filter(([, value]) => value);
  shown = items.filter((item) => state(item) && words.every((word) => item.text.includes(word))
    && chosen.every(([key, value]) => item[key].split(",").includes(value)));
  if (order) shown.sort((a, b) => order.sign * ((a[order.key] > b[order.key]) - (a[order.key] < b[order.key])));
  first = 0;
  drawOverview();
  drawTable();
}

byId("about").textContent = `${data.state_dir}, as of ${data.at.slice(0, 16).replace("T", " ")} UTC, in ${data.mode} mode`;
byId("foot").textContent = `This page holds names, sizes, dates and rules, and no conversation text. Ledger head: ${data.ledger_head}`;
byId("warn").hidden = data.mode !== "warn";
byId("findings").hidden = !data.findings.length;
document.querySelector("summary").textContent = `Unreadable parts and limits that are not met: ${count(data.findings.length)}`;
for (const finding of data.findings) add(document.querySelector("#findings ul"), "li", finding);
for (const key of ["tier", "layer", "agent"]) {
  for (const value of new Set(distinct(items, key).flatMap((names) => names.split(",")))) if (value) add(filters[key], "option", value);
}
for (const name of Object.keys(STATES)) add(filters.state, "option", name);
for (const [title, key] of COLUMNS) {
  const cell = add(document.querySelector("thead tr"), "th", "", key === "bytes" || key === "age" ? "number" : "");
  add(cell, "button", title).onclick = () => {
    order = { key, sign: order?.key === key ? -order.sign : cell.className ? -1 : 1 };
    document.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    cell.setAttribute("aria-sort", order.sign > 0 ? "ascending" : "descending");
    update();
  };
}
byId("filters").oninput = update;
byId("filters").onsubmit = (event) => event.preventDefault();
byId("back").onclick = () => { first -= PAGE; drawTable(); };
byId("on").onclick = () => { first += PAGE; drawTable(); byId("items").scrollIntoView(); };
update();
