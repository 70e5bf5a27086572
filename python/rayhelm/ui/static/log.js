// A window of some hundred lines, which slides over a log that the server holds and searches.

import { Follower } from "./follow.js";
import { morph } from "./morph.js";

const WINDOW = 400;
const EDGE_PIXELS = 300;
const MARKS_A_LINE = 8;
const TYPING_MS = 150;

class LogView extends HTMLElement {
  #follower = new Follower(
    () => this.#address(),
    (text) => this.#show(JSON.parse(text)),
    (message) => message && this.#tell([message]),
  );
  #first = null; // Of the window, among the lines that match. With null it follows the end.
  #chosen = null; // The number of the line that the address names.
  #shown = { first: 0, matches: 0, lines: [] };
  #afterShow = null;

  connectedCallback() {
    this.box = this.querySelector(".lines");
    this.search = this.querySelector("input");
    this.search.oninput = () => {
      clearTimeout(this.typing);
      this.typing = setTimeout(() => this.#toEnd(), TYPING_MS);
    };
    this.querySelector(".start").onclick = () => this.#toStart();
    this.querySelector(".end").onclick = () => this.#toEnd();
    this.box.onscroll = () => this.#slide();
    this.box.onkeydown = (event) => {
      if (event.key !== "Home" && event.key !== "End") return;
      event.preventDefault();
      if (event.key === "Home") this.#toStart();
      else this.#toEnd();
    };
    this.box.onclick = (event) => {
      if (!event.target.hash) return;
      event.preventDefault();
      history.replaceState(null, "", event.target.hash);
      this.#toAddress();
    };
    window.onhashchange = () => location.hash.startsWith("#L") && this.#toAddress();
    this.#toAddress();
  }

  disconnectedCallback() {
    this.#follower.stop();
  }

  #address() {
    const query = new URLSearchParams({ find: this.search.value, count: WINDOW });
    if (this.#first !== null) query.set("first", this.#first);
    return `${this.dataset.source}?${query}`;
  }

  #move(first, afterShow = null) {
    this.#first = first;
    this.#afterShow = afterShow;
    this.#follower.start();
  }

  #toStart() {
    this.#move(0, () => (this.box.scrollTop = 0));
  }

  #toEnd() {
    this.#move(null, () => {});
  }

  #toAddress() {
    this.#chosen = Number(/^#L(\d+)$/.exec(location.hash)?.[1]);
    if (!this.#chosen) return this.#toEnd();
    this.search.value = "";
    this.#move(Math.max(0, this.#chosen - WINDOW / 2), () => {
      const line = this.querySelector(".chosen");
      if (line) this.box.scrollTop = line.offsetTop - this.box.clientHeight / 2;
    });
  }

  // Near an edge of the window it moves on. Only at the very end does it follow the log.
  #slide() {
    if (this.#afterShow) return;
    const { first, matches, lines } = this.#shown;
    const above = this.box.scrollTop;
    const below = this.box.scrollHeight - this.box.clientHeight - above;
    const hasMore = first + lines.length < matches;
    if (below < 2 && !hasMore) {
      if (this.#first !== null) this.#toEnd();
    } else if (above < EDGE_PIXELS && first > 0) {
      this.#move(Math.max(0, first - WINDOW / 2), () => {});
    } else if (below < EDGE_PIXELS && hasMore) {
      this.#move(first + WINDOW / 2, () => {});
    } else if (this.#first === null) {
      this.#move(first);
    }
  }

  #show(answer) {
    const anchor = [...this.box.children].find((line) => line.id && line.offsetTop >= this.box.scrollTop);
    const offset = anchor?.offsetTop - this.box.scrollTop;
    const fresh = this.box.cloneNode();
    fresh.append(...this.#content(answer));
    fresh.dataset.empty = answer.total ? "No line holds that." : answer.open ? "Waiting for output…" : "No output.";
    morph(this.box, fresh);
    this.#shown = answer;
    if (this.#first === null) this.box.scrollTop = this.box.scrollHeight;
    else if (anchor?.isConnected) this.box.scrollTop = anchor.offsetTop - offset;
    // A line that an address names may not have arrived yet.
    if (answer.lines.length || !answer.open || this.#first === null) {
      this.#afterShow?.();
      this.#afterShow = null;
    }
    const total = `${answer.total.toLocaleString("en")} ${answer.total === 1 ? "line" : "lines"}`;
    const found = this.search.value ? `${answer.matches.toLocaleString("en")} of ` : "";
    this.querySelector(".count").textContent = found + total;
    this.querySelector(".badge").hidden = !answer.open;
    this.#tell(answer.warnings);
  }

  // Remarks stand between the lines, where they were made.
  *#content({ first, lines, remarks }) {
    const after = Map.groupBy(this.search.value ? [] : remarks, ([number]) => number);
    const said = (number) => (after.get(number) ?? []).map(([, text]) => element("p", { textContent: text }));
    if (first === 0) yield* said(0);
    for (const [number, text] of lines) yield* [this.#line(number, text), ...said(number)];
  }

  #line(number, text) {
    const line = element("div", { id: `line-${number}` });
    line.classList.toggle("chosen", number === this.#chosen);
    // Hundreds of links would stand in the Tab key's way, unless they are what was searched for.
    const link = { href: `#L${number}`, textContent: number, tabIndex: this.search.value ? 0 : -1 };
    const content = element("span");
    content.append(...marked(text, this.search.value));
    line.append(element("a", link), content);
    return line;
  }

  #tell(warnings) {
    const place = this.querySelector(".warnings");
    place.textContent = warnings.join("\n");
    place.hidden = !warnings.length;
  }
}

function element(name, properties) {
  return Object.assign(document.createElement(name), properties);
}

function marked(text, sought) {
  if (!sought) return [text];
  const pattern = new RegExp(`((?:${sought.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})+)`, "i");
  const mark = (part) => element("mark", { textContent: part });
  const parts = text.split(pattern, 2 * MARKS_A_LINE);
  const rest = text.slice(parts.join("").length);
  return [...parts.map((part, index) => (index % 2 ? mark(part) : part)), rest];
}

customElements.define("log-view", LogView);
