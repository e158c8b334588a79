// The area that shows the photo: which layers are on it, and keeping them drawn and fetched.

import { Camera } from "./camera.js";
import { $, clamp, element, press } from "./dom.js";
import { Layer } from "./layer.js";
import { Loader } from "./loader.js";
import { Painter } from "./painter.js";

const LAYER_OF_VIEW = { split: "after", result: "after", noise: "noise", removed: "removed" };
const EDITED = ["after", "noise", "removed"];

export class Stage {
  /**
   * Set through `set`. `original` is true while its key is held. `sketch` is the stroke being painted, and
   * `drying` the last one, until the server's mask has it.
   */
  state = { view: "split", split: 0.5, original: false, overlay: false, sketch: null, drying: null };
  camera = null;
  #photo = null;
  #frame = 0;

  constructor({ lanes, legend, removedGain }) {
    this.lanes = lanes;
    this.captions = { removed: `What was removed, ${removedGain} times stronger` };
    $("legend-colours").style.background = `linear-gradient(to right, ${legend.colours.join()})`;
    $("legend-ticks").append(...legend.levels.map((level) => element("span", { textContent: level })));
    new ResizeObserver(() => this.#resize()).observe($("stage"));
    this.#resize();
  }

  /** Between photos of one size, as in a burst, the view stays where it is. */
  open({ id, width, height, orientation, edit }, thumbnail) {
    const shape = [width, height, orientation].join();
    if (shape !== this.shape) this.camera = new Camera($("canvas"), { width, height, orientation });
    this.shape = shape;
    const layers = Object.fromEntries(
      ["before", "mask", ...EDITED].map((name) => [name, new Layer(name, this.camera.whole)]),
    );
    this.#photo = { layers, edit, thumbnail, loader: new Loader(id, this.lanes, () => this.update()) };
    this.update();
  }

  /** With a thumbnail, that shows while the next photo is read. */
  close(thumbnail) {
    this.#photo?.loader.close();
    for (const layer of Object.values(this.#photo?.layers ?? {})) layer.close();
    this.#photo = null;
    this.waiting = thumbnail;
    this.set({ sketch: null });
  }

  get isOpen() {
    return this.#photo !== null;
  }

  set(changes) {
    Object.assign(this.state, changes);
    this.state.split = clamp(this.state.split, 0, 1);
    this.update();
  }

  /** `box` is where the edit can have changed the result, if not everywhere. */
  setEdit(edit, box) {
    const { layers, loader } = this.#photo;
    for (const name of EDITED) layers[name].expire(box);
    if (edit.mask !== this.#photo.edit.mask) layers.mask.expire(box);
    this.#photo.edit = edit;
    loader.dropStale();
    this.update();
  }

  /** Fetch at once, and draw at the next frame. */
  update() {
    this.lacking = this.#photo ? this.#load() : Number(Boolean(this.waiting));
    $("stage").setAttribute("aria-busy", true);
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      const moving = this.#photo && this.camera.pose !== this.camera.goal;
      this.#draw();
      this.#label();
      if (moving) this.update();
      else $("stage").setAttribute("aria-busy", this.lacking > 0);
    });
  }

  get #splitColumn() {
    return this.state.view === "split" ? Math.round(this.state.split * $("canvas").width) : 0;
  }

  #load() {
    const { camera, state } = this;
    const { layers, loader, edit } = this.#photo;
    const shown = [layers.before, layers[LAYER_OF_VIEW[state.view]], ...(state.overlay ? [layers.mask] : [])];
    const coarse = camera.shrinkAt(camera.fitScale);
    const [view, first] = [camera.visible(), camera.visible(this.#splitColumn)];
    return loader.fill(shown, { view, first, shrink: camera.shrinkAt(camera.goal.scale), coarse, edit });
  }

  #draw() {
    const { camera, state } = this;
    const [canvas, tint] = [$("canvas"), $("tint")];
    tint.hidden = !this.#photo || state.original || !(state.overlay || state.sketch);
    if (!this.#photo) return this.#drawWaiting(canvas);
    const { layers, loader, thumbnail } = this.#photo;
    const painter = new Painter(canvas, camera);
    if (thumbnail.naturalWidth && loader.isFetching(layers.before)) painter.placeholder(thumbnail);
    painter.layer(layers.before);
    if (!state.original) painter.layer(layers[LAYER_OF_VIEW[state.view]], this.#splitColumn);
    if (tint.hidden) return;
    const tinter = new Painter(tint, camera);
    if (state.overlay) tinter.layer(layers.mask);
    if (!loader.isFetching(layers.mask)) state.drying = null;
    for (const stroke of [state.drying, state.sketch].filter(Boolean)) tinter.stroke(stroke);
    tinter.tint();
  }

  #drawWaiting(canvas) {
    canvas.getContext("2d").reset();
    const { naturalWidth, naturalHeight } = this.waiting ?? {};
    if (!naturalWidth) return;
    const enlarged = { width: naturalWidth * 100, height: naturalHeight * 100, orientation: 1 };
    new Painter(canvas, new Camera(canvas, enlarged)).placeholder(this.waiting);
  }

  #label() {
    const { camera, state, isOpen } = this;
    const caption = state.original ? "Original" : this.captions[state.view];
    Object.assign($("caption"), { hidden: !isOpen || !caption, textContent: caption });
    Object.assign($("filling"), { hidden: !this.lacking, value: Math.max(0.03, 1 - this.lacking) });
    $("legend").hidden = !isOpen || state.original || state.view !== "noise";
    $("split").hidden = !isOpen || state.original || state.view !== "split";
    $("split").style.left = `${state.split * 100}%`;
    $("split").setAttribute("aria-valuenow", Math.round(state.split * 100));
    $("overlay").checked = state.overlay;
    $("zoom").value = isOpen ? `${Math.round(camera.goal.scale * 100)}%` : "";
    press("view", state.view);
    press("zoom", camera?.fitted === false ? camera.goal.scale : "fit");
  }

  #resize() {
    const { width, height } = $("stage").getBoundingClientRect();
    for (const canvas of [$("canvas"), $("tint")]) {
      // A whole number of screen pixels each way, or the browser would resample the canvas.
      [canvas.width, canvas.height] = [width, height].map((side) => Math.max(1, Math.floor(side * devicePixelRatio)));
      canvas.style.width = `${canvas.width / devicePixelRatio}px`;
    }
    this.camera?.settle();
    this.#draw();
    this.update();
  }
}
