// Drawing a scene. Points are stamped straight into pixels: a canvas path for each of 30,000 takes several frames.

const NIGHT = 0xff2a1311 | 0; // as a pixel holds it: alpha, blue, green, red
const COLOURS = [
  "#a9adff", "#ffc978", "#6fd6c0", "#ff9db0", "#7cc4ff", "#c5e384",
  "#e0a6ff", "#ffa877", "#8fe3f0", "#f2e08a", "#93d99b", "#d7b8a3",
];
const PIXELS = COLOURS.map((hex) => parseInt(hex.slice(5) + hex.slice(3, 5) + hex.slice(1, 3), 16));
// Past these, more would only be haze. Zooming in shows the rest.
const MOST_LINES = 600;
const MOST_TRAILS = 250;
const MOST_PIXELS = 2.2e6;

/** The offsets and opacities of a soft disc's pixels. */
function stampOf(radius, stride) {
  const reach = Math.ceil(radius - 0.5);
  const [offsets, opacities] = [[], []];
  for (let down = -reach; down <= reach; down++) {
    for (let right = -reach; right <= reach; right++) {
      const cover = Math.min(1, radius + 0.5 - Math.hypot(right, down));
      if (cover < 0.1) continue;
      offsets.push(down * stride + right);
      opacities.push(230 * cover);
    }
  }
  return { reach, offsets: Int32Array.from(offsets), opacities: Uint8Array.from(opacities) };
}

export class Painter {
  /** The points that a search has found. */
  found = [];

  constructor(canvas, camera) {
    this.canvas = canvas;
    this.camera = camera;
    this.context = canvas.getContext("2d", { alpha: false });
    this.font = getComputedStyle(canvas).fontFamily;
    this.resize();
  }

  resize() {
    const { canvas, camera } = this;
    camera.width = canvas.clientWidth || 1;
    camera.height = canvas.clientHeight || 1;
    this.ratio = Math.min(devicePixelRatio, Math.sqrt(MOST_PIXELS / (camera.width * camera.height)));
    canvas.width = Math.round(camera.width * this.ratio);
    canvas.height = Math.round(camera.height * this.ratio);
    this.image = this.context.createImageData(canvas.width, canvas.height);
    this.pixels = new Int32Array(this.image.data.buffer);
    this.stamps = [];
  }

  paint(scene, chosen = -1) {
    const { canvas, camera, ratio } = this;
    this.scaleX = camera.scaleX * ratio;
    this.scaleY = camera.scaleY * ratio;
    this.originX = canvas.width / 2 - camera.x * this.scaleX;
    this.originY = canvas.height / 2 - camera.y * this.scaleY;
    // Points take the room that they have, so the pixels to fill are about as many at any zoom.
    const room = Math.sqrt((camera.width * camera.height) / (scene.count || 1)) * camera.zoom;
    this.radius = ratio * Math.max(0.8, Math.min(4.5, 0.17 * room));
    this.points(scene);
    this.lines(scene);
    this.trails(scene);
    this.matches(scene);
    this.labels(scene);
    if (chosen >= 0 && scene.born[chosen] <= scene.step) this.ring(scene, chosen);
  }

  left(x) {
    return this.originX + x * this.scaleX;
  }

  top(y) {
    return this.originY + y * this.scaleY;
  }

  size(scene, point) {
    return this.radius * (point < scene.map.memories ? 1 : 0.7) * Math.sqrt(scene.mass[point]);
  }

  seen(scene, point) {
    const left = this.left(scene.x[point]);
    const top = this.top(scene.y[point]);
    return left >= 0 && top >= 0 && left < this.image.width && top < this.image.height;
  }

  points(scene) {
    const { pixels, stamps } = this;
    const { width, height } = this.canvas;
    const { x, y, born, region, step, count } = scene;
    pixels.fill(NIGHT);
    for (let point = 0; point < count; point++) {
      if (born[point] > step) continue;
      const left = (this.left(x[point]) + 0.5) | 0;
      const top = (this.top(y[point]) + 0.5) | 0;
      const quarters = (4 * this.size(scene, point) + 0.5) | 0;
      const { reach, offsets, opacities } = (stamps[quarters] ??= stampOf(quarters / 4, width));
      if (left < -reach || top < -reach || left >= width + reach || top >= height + reach) continue;
      const onAnEdge = left < reach || top < reach || left >= width - reach || top >= height - reach;
      const centre = top * width + left;
      const redBlue = PIXELS[region[point]] & 0xff00ff;
      const green = PIXELS[region[point]] & 0xff00;
      for (let n = 0; n < offsets.length; n++) {
        const at = centre + offsets[n];
        if (onAnEdge && (at < 0 || at >= pixels.length || Math.abs((at % width) - left) > reach)) continue;
        const over = opacities[n];
        const under = pixels[at];
        pixels[at] =
          (255 << 24) |
          (((Math.imul(redBlue, over) + Math.imul(under & 0xff00ff, 256 - over)) >> 8) & 0xff00ff) |
          (((green * over + (under & 0xff00) * (256 - over)) >> 8) & 0xff00);
      }
    }
    this.context.putImageData(this.image, 0, 0);
  }

  line(scene, source, target) {
    this.context.moveTo(this.left(scene.x[source]), this.top(scene.y[source]));
    this.context.lineTo(this.left(scene.x[target]), this.top(scene.y[target]));
  }

  lines(scene) {
    const { context } = this;
    const links = scene.map.links.filter(
      ([step, source, target]) => step <= scene.step && (this.seen(scene, source) || this.seen(scene, target)),
    );
    const stride = Math.max(1, links.length / MOST_LINES);
    context.beginPath();
    for (let n = 0; n < links.length; n += stride) this.line(scene, links[n | 0][1], links[n | 0][2]);
    // A line of one pixel is far cheaper than any wider.
    context.lineWidth = 1;
    context.strokeStyle = `rgb(190 195 255 / ${(links.length > 100 ? 0.12 : 0.3) * Math.sqrt(this.ratio)})`;
    context.stroke();
  }

  trails(scene) {
    const { context } = this;
    const { x, y, anchorX, anchorY, mass } = scene;
    const moved = [];
    for (let point = 0; point < scene.count; point++) {
      if ((x[point] !== anchorX[point] || y[point] !== anchorY[point]) && this.seen(scene, point)) moved.push(point);
    }
    if (moved.length > MOST_TRAILS) moved.sort((one, other) => mass[other] - mass[one]).length = MOST_TRAILS;
    context.globalAlpha = 0.35;
    for (const point of moved) {
      const [left, top] = [this.left(x[point]), this.top(y[point])];
      const [tailLeft, tailTop] = [this.left(anchorX[point]), this.top(anchorY[point])];
      const across = (0.8 * this.size(scene, point)) / (Math.hypot(left - tailLeft, top - tailTop) || 1);
      const [sideLeft, sideTop] = [(top - tailTop) * across, (tailLeft - left) * across];
      context.fillStyle = COLOURS[scene.region[point]];
      context.beginPath();
      context.moveTo(tailLeft, tailTop);
      context.lineTo(left + sideLeft, top + sideTop);
      context.lineTo(left - sideLeft, top - sideTop);
      context.fill();
    }
    context.globalAlpha = 1;
  }

  matches(scene) {
    const { context, ratio } = this;
    context.beginPath();
    for (const point of this.found.filter((each) => scene.born[each] <= scene.step)) {
      const [left, top, radius] = [this.left(scene.x[point]), this.top(scene.y[point]), this.size(scene, point) + 4 * ratio];
      context.moveTo(left + radius, top);
      context.arc(left, top, radius, 0, 2 * Math.PI);
    }
    context.lineWidth = 2 * ratio;
    context.strokeStyle = "#ffd24d";
    context.stroke();
  }

  labels(scene) {
    const { context, ratio } = this;
    const peopled = new Set();
    for (let point = 0; point < scene.count && peopled.size < scene.map.regions.length; point++) {
      if (scene.born[point] <= scene.step) peopled.add(scene.region[point]);
    }
    context.font = `500 ${13 * ratio}px ${this.font}`;
    context.textAlign = "center";
    context.lineJoin = "round";
    context.lineWidth = 5 * ratio;
    context.strokeStyle = "#11132a";
    context.fillStyle = "#e9e8f2";
    for (const region of peopled) {
      const { label, x, y } = scene.map.regions[region];
      context.strokeText(label, this.left(x), this.top(y), 160 * ratio);
      context.fillText(label, this.left(x), this.top(y), 160 * ratio);
    }
  }

  ring(scene, point) {
    const { context, ratio } = this;
    context.beginPath();
    context.arc(this.left(scene.x[point]), this.top(scene.y[point]), this.size(scene, point) + 4 * ratio, 0, 2 * Math.PI);
    for (const [step, source, target] of scene.map.links) {
      if (step <= scene.step && (source === point || target === point)) this.line(scene, source, target);
    }
    context.lineWidth = 1.5 * ratio;
    context.strokeStyle = "#fff";
    context.stroke();
  }
}
