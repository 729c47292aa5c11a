// The field's page: fetching the map, its time slider, and the memory that is pointed at.

import { call, complain, debounced, describe } from "./api.js";
import { Camera } from "./camera.js";
import { Finder } from "./finder.js";
import { Painter } from "./painter.js";
import { Scene } from "./scene.js";
import { shortened } from "./shortening.js";
import { clockIn } from "./zone.js";

const REACH_PIXELS = 16;
const PLAY_MILLISECONDS = 9000;

/** From the lists, since a memory that is asked for by itself comes with its secrets. */
async function masked(id) {
  for (const state of ["live", "expired", "merged"]) {
    const { items } = await call("GET", "memories", { ids: id, state });
    if (items.length) return items[0];
  }
}

class Field {
  chosen = -1;
  /** A point that was clicked stays chosen while the pointer passes over others. */
  held = false;
  frame = 0;

  constructor(root, map) {
    this.root = root;
    this.canvas = root.querySelector("canvas");
    this.slider = root.querySelector("[type=range]");
    this.play = root.querySelector("[data-play]");
    this.scene = new Scene(map);
    this.camera = new Camera();
    this.painter = new Painter(this.canvas, this.camera);
    this.clock = clockIn(root.dataset.zone, { dateStyle: "medium" });
    this.tellSoon = debounced(() => this.tell().catch(complain), 80);
    this.finder = new Finder(root.querySelector(".finding"), map, root.dataset.turns === "true", (points, point) => {
      this.painter.found = points;
      if (point >= 0 && this.scene.born[point] > this.scene.step) this.seek(this.scene.lastStep);
      this.centre(point);
      this.draw();
    });
    this.listen();
    this.seek(this.scene.lastStep);
  }

  listen() {
    const { camera, canvas, slider, play } = this;
    const at = (left, top, reach = REACH_PIXELS) =>
      this.scene.nearest(...camera.toMap(left, top), reach / Math.min(camera.scaleX, camera.scaleY));
    camera.attach(canvas, {
      moved: () => this.draw(),
      hover: (left, top) => this.held || this.choose(at(left, top), false),
      pick: (...where) => this.choose(at(...where), true),
    });
    for (const button of this.root.querySelectorAll("[data-zoom]")) {
      button.onclick = () => {
        camera.zoomBy(Number(button.dataset.zoom));
        this.draw();
      };
    }
    new ResizeObserver(() => {
      this.painter.resize();
      this.painter.paint(this.scene, this.chosen);
    }).observe(canvas);
    slider.max = this.scene.lastStep;
    slider.disabled = play.disabled = !this.scene.lastStep;
    slider.oninput = () => {
      play.ariaPressed = false;
      this.seek(slider.valueAsNumber);
    };
    play.onclick = () => (play.ariaPressed === "true" ? (play.ariaPressed = false) : this.replay());
  }

  draw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      this.painter.paint(this.scene, this.chosen);
    });
  }

  seek(step) {
    const { scene, slider } = this;
    scene.seek(step);
    const time = scene.count ? this.clock.format(new Date(scene.map.steps[step])) : "";
    slider.value = step;
    slider.ariaValueText = time;
    this.root.querySelector("output").value = `${scene.alive.toLocaleString()} / ${scene.count.toLocaleString()} · ${time}`;
    if (this.chosen >= 0) this.root.querySelector(".chosen b").textContent = scene.mass[this.chosen].toFixed(2);
    this.draw();
  }

  replay() {
    const { lastStep, step } = this.scene;
    const start = performance.now() - (step < lastStep ? step / lastStep : 0) * PLAY_MILLISECONDS;
    const advance = () => {
      if (this.play.ariaPressed !== "true") return;
      this.seek(Math.min(lastStep, Math.floor((lastStep * (performance.now() - start)) / PLAY_MILLISECONDS)));
      if (this.scene.step < lastStep) requestAnimationFrame(advance);
      else this.play.ariaPressed = false;
    };
    this.play.ariaPressed = true;
    advance();
  }

  choose(point, hold) {
    this.held = hold && point >= 0;
    if (point === this.chosen) return;
    this.chosen = point;
    this.tellSoon();
    this.draw();
  }

  async tell() {
    const { chosen, scene, root } = this;
    const panel = root.querySelector(".chosen");
    if (chosen < 0) return void (panel.hidden = true);
    const id = scene.map.points.id[chosen];
    const isMemory = chosen < scene.map.memories;
    const item = await (isMemory ? masked(id) : call("GET", `turns/${id}`));
    if (chosen !== this.chosen) return;
    const href = isMemory ? root.dataset.memory + id : `${root.dataset.turn}${id}#turn-${id}`;
    Object.assign(panel.querySelector("a"), { href, textContent: shortened(item?.text ?? root.dataset.gone) });
    panel.querySelector("b").textContent = scene.mass[chosen].toFixed(2);
    panel.hidden = false;
  }

  centre(point) {
    if (point < 0) return this.choose(point, false);
    const zoom = Math.max(1.5, Math.sqrt(this.scene.count) / 20);
    Object.assign(this.camera, { x: this.scene.x[point], y: this.scene.y[point], zoom });
    this.choose(point, true);
  }
}

const root = document.getElementById("field");
if (root) {
  const notice = root.querySelector(".waiting");
  let field;
  root.querySelector(".finding").onsubmit = (event) => {
    event.preventDefault();
    field?.finder.next();
  };
  try {
    const map = await call("GET", "map", { turns: root.dataset.turns });
    notice.textContent = map.unplaced ? `${root.dataset.unplaced} ${map.unplaced.toLocaleString()}` : "";
    field = new Field(root, map);
    field.centre(map.points.id.indexOf(new URLSearchParams(location.search).get("focus")));
  } catch (error) {
    notice.textContent = describe(error);
  }
}
