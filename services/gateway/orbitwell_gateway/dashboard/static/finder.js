// Searching the map by words, and going from one match to the next.

import { call, complain, debounced } from "./api.js";

const MOST = 200;

export class Finder {
  points = [];
  place = 0;

  /** `show` is given the points that match, and the one to go to. */
  constructor(form, map, withTurns, show) {
    Object.assign(this, { form, show, lists: withTurns ? ["memories", "turns"] : ["memories"] });
    this.pointOf = new Map(map.points.id.map((id, point) => [id, point]));
    const searchSoon = debounced(() => this.search().catch(complain));
    form.addEventListener("input", (event) => event.isComposing || searchSoon());
    form.addEventListener("compositionend", () => searchSoon());
    if (form.elements.q.value) searchSoon();
  }

  async search() {
    const q = this.form.elements.q.value;
    const pages = q.trim() ? await Promise.all(this.lists.map((list) => call("GET", list, { q, limit: MOST }))) : [];
    if (q !== this.form.elements.q.value) return;
    this.points = pages.flatMap(({ items }) => items.map(({ id }) => this.pointOf.get(id))).filter((point) => point >= 0);
    this.inAll = pages.some((page) => page.next_offset) ? pages.reduce((sum, page) => sum + page.total, 0) : 0;
    this.go(0);
  }

  next() {
    if (this.points.length) this.go((this.place + 1) % this.points.length);
  }

  go(place) {
    const { form, points, inAll } = this;
    const { none, found, cut } = form.dataset;
    const count = found.replace("{n}", place + 1).replace("{total}", points.length);
    const rest = inAll ? cut.replace("{total}", inAll.toLocaleString()) : "";
    form.querySelector("[role=status]").textContent = points.length ? count + rest : form.elements.q.value.trim() && none;
    form.querySelector("button").hidden = points.length < 2;
    this.place = place;
    this.show(points, points[place] ?? -1);
  }
}
