// Which part of the map is seen, and the gestures and keys that change it.

const CLOSEST = 200;
const FURTHEST = 0.6;
const KEYS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

export class Camera {
  x = 0;
  y = 0;
  zoom = 1;
  width = 1;
  height = 1;

  /** Pixels for each unit of the map. The axes mean nothing, so each is stretched to fill the view. */
  get scaleX() {
    return 0.43 * this.width * this.zoom;
  }

  get scaleY() {
    return 0.42 * this.height * this.zoom;
  }

  toMap(left, top) {
    return [this.x + (left - this.width / 2) / this.scaleX, this.y + (top - this.height / 2) / this.scaleY];
  }

  pan(right, down) {
    this.x = Math.max(-1.2, Math.min(1.2, this.x - right / this.scaleX));
    this.y = Math.max(-1.2, Math.min(1.2, this.y - down / this.scaleY));
  }

  /** What is under the given pixel stays there. A factor of 0 shows the whole map. */
  zoomBy(factor, left = this.width / 2, top = this.height / 2) {
    if (!factor) return void Object.assign(this, { x: 0, y: 0, zoom: 1 });
    const [x, y] = this.toMap(left, top);
    this.zoom = Math.max(FURTHEST, Math.min(CLOSEST, this.zoom * factor));
    const [nowX, nowY] = this.toMap(left, top);
    this.pan((nowX - x) * this.scaleX, (nowY - y) * this.scaleY);
  }

  /** Calls `moved` after each change, `hover` with a pixel, and `pick` with one that was clicked. */
  attach(canvas, { moved, hover, pick }) {
    const fingers = new Map();
    let travelled = 0;
    const listen = (type, react) => canvas.addEventListener(type, react, { passive: false });

    listen("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      travelled = fingers.size ? Infinity : 0;
      fingers.set(event.pointerId, [event.offsetX, event.offsetY]);
    });
    listen("pointermove", ({ pointerId, offsetX: left, offsetY: top }) => {
      const before = fingers.get(pointerId);
      if (!before) return hover(left, top);
      const other = [...fingers.values()].find((finger) => finger !== before);
      if (other) {
        const apart = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
        this.zoomBy(apart([left, top]) / apart(before), ...other);
      } else this.pan(left - before[0], top - before[1]);
      travelled += Math.hypot(left - before[0], top - before[1]);
      fingers.set(pointerId, [left, top]);
      moved();
    });
    listen("pointerup", (event) => fingers.delete(event.pointerId) && travelled < 6 && pick(event.offsetX, event.offsetY));
    listen("pointercancel", (event) => fingers.delete(event.pointerId));
    listen("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), event.offsetX, event.offsetY);
      moved();
    });
    listen("keydown", (event) => {
      const factor = { "+": 1.4, "=": 1.4, "-": 1 / 1.4, 0: 0 }[event.key];
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key in KEYS) this.pan(...KEYS[event.key].map((way) => 60 * way));
      else if (factor !== undefined) this.zoomBy(factor);
      else if (event.key === "Enter") pick(this.width / 2, this.height / 2, Infinity);
      else return;
      event.preventDefault();
      moved();
    });
  }
}
