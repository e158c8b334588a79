// The mask's tools. A stroke is kept as its path, in photo pixels; the server turns paths into the mask.

import { $, onChoose, press } from "./dom.js";

export class Brush {
  #place = null;

  constructor(stage, editor) {
    Object.assign(this, { stage, editor });
    onChoose("tool", (tool) => this.choose(tool));
    $("size").oninput = $("opacity").oninput = () => this.hover(this.#place);
    $("overlay").onchange = () => stage.set({ overlay: $("overlay").checked });
    $("invert").onclick = () => {
      stage.set({ overlay: true });
      editor.addToMask("invert");
    };
    this.choose("move");
  }

  get active() {
    return this.tool !== "move";
  }

  choose(tool) {
    this.tool = tool;
    press("tool", tool);
    $("stage").classList.toggle("painting", this.active);
    this.stage.set({ overlay: this.active });
    this.hover(this.#place);
  }

  /** Show the brush's outline at a point of the canvas, or nowhere. */
  hover(place) {
    this.#place = place;
    $("size-number").value = `${$("size").value} px`;
    $("opacity-number").value = `${$("opacity").value}%`;
    $("cursor").hidden = !place || !this.active;
    if (!place) return;
    const [left, top, size] = [place.x / devicePixelRatio, place.y / devicePixelRatio, $("size").value];
    Object.assign($("cursor").style, { left: `${left}px`, top: `${top}px`, width: `${size}px`, height: `${size}px` });
  }

  begin(place) {
    const radius = Math.max(1, Math.round(($("size").value * devicePixelRatio) / 2 / this.stage.camera.pose.scale));
    const look = { radius, opacity: $("opacity").value / 100, erase: this.tool === "erase" };
    this.stage.set({ sketch: { ...look, points: [this.#onPhoto(place)] } });
  }

  /** The last point follows the pointer until it is far enough from the one before to be worth keeping. */
  extend(place) {
    const { points, radius } = this.stage.state.sketch;
    const [a, b] = points.slice(-2);
    if (b && Math.hypot(a[0] - b[0], a[1] - b[1]) < radius / 3) points.pop();
    points.push(this.#onPhoto(place));
    this.stage.update();
  }

  end() {
    const { sketch } = this.stage.state;
    this.stage.set({ sketch: null, drying: sketch });
    if (sketch) this.editor.addToMask(sketch);
  }

  cancel() {
    this.stage.set({ sketch: null });
  }

  #onPhoto(place) {
    const { x, y } = this.stage.camera.toPhoto(place);
    return [Math.round(x), Math.round(y)];
  }
}
