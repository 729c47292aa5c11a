// The field's points as they stood at one step of its history, in typed arrays.

export class Scene {
  constructor(map) {
    this.map = map;
    this.count = map.points.id.length;
    this.anchorX = Float32Array.from(map.points.x);
    this.anchorY = Float32Array.from(map.points.y);
    this.born = Int32Array.from(map.points.born);
    this.region = Uint8Array.from(map.points.region);
    this.x = new Float32Array(this.count);
    this.y = new Float32Array(this.count);
    this.mass = new Float32Array(this.count);
    this.lastStep = Math.max(0, map.steps.length - 1);
    this.step = Infinity;
    this.seek(this.lastStep);
  }

  /** Forwards it applies the moves since the last call, and backwards it starts over. */
  seek(step) {
    const { moves } = this.map;
    if (step < this.step) {
      this.x.set(this.anchorX);
      this.y.set(this.anchorY);
      this.mass.fill(1);
      this.applied = 0;
    }
    for (; this.applied < moves.length && moves[this.applied][0] <= step; this.applied++) {
      const [, point, mass, dx, dy] = moves[this.applied];
      this.mass[point] = mass;
      this.x[point] = this.anchorX[point] + dx;
      this.y[point] = this.anchorY[point] + dy;
    }
    this.step = step;
  }

  get alive() {
    return this.born.reduce((sum, born) => sum + (born <= this.step), 0);
  }

  /** The point nearest to a place and within reach of it, or -1. */
  nearest(x, y, reach) {
    let best = -1;
    let least = reach * reach;
    for (let point = 0; point < this.count; point++) {
      const distance = (this.x[point] - x) ** 2 + (this.y[point] - y) ** 2;
      if (distance < least && this.born[point] <= this.step) [best, least] = [point, distance];
    }
    return best;
  }
}
