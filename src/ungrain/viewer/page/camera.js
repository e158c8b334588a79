// Where the photo lies on the canvas. The server deals only in stored pixels; the orientation is applied here.

import { CELL, around, overlap } from "./boxes.js";
import { clamp } from "./dom.js";

/** EXIF orientations 1 to 8, as the a, b, c and d of a matrix from stored to upright. */
const TURNS = [
  [1, 0, 0, 1], [-1, 0, 0, 1], [-1, 0, 0, -1], [1, 0, 0, -1],
  [0, 1, 1, 0], [0, 1, -1, 0], [0, -1, -1, 0], [0, -1, 1, 0],
];
const LARGEST = 16;
const MARGIN = 12;
const GLIDE = matchMedia("(prefers-reduced-motion)").matches ? 1 : 160;

/** A pose is the photo point in the middle of the canvas, and a scale in screen pixels to a photo pixel. */
export class Camera {
  constructor(canvas, { width, height, orientation }) {
    this.canvas = canvas;
    this.whole = [0, 0, height, width];
    this.turn = new DOMMatrix([...TURNS[orientation - 1], 0, 0]);
    this.zoomTo(0, { glide: false });
  }

  /** The canvas's size along the stored axes. */
  get room() {
    const { width, height } = this.canvas;
    return this.turn.a ? { x: width, y: height } : { x: height, y: width };
  }

  get fitScale() {
    const inside = (length) => Math.max(1, length - 2 * MARGIN * devicePixelRatio);
    return Math.min(1, inside(this.room.x) / this.whole[3], inside(this.room.y) / this.whole[2]);
  }

  /** How many photo pixels may be averaged into one without the loss showing. */
  shrinkAt(scale) {
    return clamp(2 ** Math.floor(Math.log2(1 / scale)), 1, CELL);
  }

  /** The pose at this moment, on the way to the goal. */
  get pose() {
    const left = Math.max(0, (this.arrival - performance.now()) / GLIDE) ** 3;
    if (!left) return this.goal;
    const mix = (from, to) => to + (from - to) * left;
    // Mixing 1 / scale keeps the point that is zoomed about still.
    const [from, to] = [this.start, this.goal];
    return { x: mix(from.x, to.x), y: mix(from.y, to.y), scale: 1 / mix(1 / from.scale, 1 / to.scale) };
  }

  /** From scaled photo pixels to the canvas. It moves by whole pixels, so that 100% is never resampled. */
  placement({ x, y, scale }) {
    const shift = this.turn.transformPoint({ x: x * scale, y: y * scale });
    const [left, top] = [this.canvas.width / 2 - shift.x, this.canvas.height / 2 - shift.y];
    return new DOMMatrix().translate(Math.round(left), Math.round(top)).multiply(this.turn);
  }

  toPhoto(point, pose = this.pose) {
    return this.placement(pose).scale(pose.scale).inverse().transformPoint(point);
  }

  /** The part of the photo that will be on the canvas, to the right of a column, once the camera rests. */
  visible(left = 0) {
    const corners = [{ x: left, y: 0 }, { x: this.canvas.width, y: this.canvas.height }];
    return overlap(around(corners.map((corner) => this.toPhoto(corner, this.goal))), this.whole);
  }

  /** Keeps the canvas point `about` on the same spot of the photo. Any scale below the fit means the fit. */
  zoomTo(wanted, { about, glide = true } = {}) {
    const scale = clamp(wanted, this.fitScale, LARGEST);
    const from = this.goal ?? { x: 0, y: 0, scale };
    const anchor = about ? this.toPhoto(about, from) : from;
    const toward = (axis) => anchor[axis] + ((from[axis] - anchor[axis]) * from.scale) / scale;
    this.fitted = wanted < this.fitScale;
    this.#go({ x: toward("x"), y: toward("y"), scale }, glide);
  }

  panBy(x, y, glide = false) {
    const { goal } = this;
    const step = this.turn.inverse().transformPoint({ x, y });
    this.#go({ ...goal, x: goal.x - step.x / goal.scale, y: goal.y - step.y / goal.scale }, glide);
  }

  /** After the canvas has changed size. */
  settle() {
    this.zoomTo(this.fitted ? 0 : this.goal.scale, { glide: false });
  }

  #go({ x, y, scale }, glide) {
    const keepIn = (centre, length, room) => {
      const half = Math.min(length, room / scale) / 2;
      return clamp(centre, half, length - half);
    };
    this.start = glide ? this.pose : null;
    this.arrival = glide ? performance.now() + GLIDE : 0;
    this.goal = { x: keepIn(x, this.whole[3], this.room.x), y: keepIn(y, this.whole[2], this.room.y), scale };
  }
}
