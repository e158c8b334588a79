// Fetches the patches that the view lacks, from the middle outwards, a few at a time.
//
// Nothing is queued. Whenever a lane is free, the next patch is chosen for the view and settings of that
// moment, so work that has gone stale is never asked for.

import { call } from "./api.js";
import { area, divide, middle, overlap } from "./boxes.js";
import { report } from "./messages.js";

/** The server cuts this in two for two cores; each half is large beside its halo, yet soon done. */
const DENOISED = [1088, 640];
/** The original and the mask need no network, so their size is counted after shrinking. */
const PLAIN = 1024;

const isPlain = (layer) => layer.name === "before" || layer.name === "mask";

export class Loader {
  #flights = [];
  #failed = new Set();
  #wanted = null;

  /** `onChange` runs when a patch has landed or failed. */
  constructor(id, lanes, onChange) {
    Object.assign(this, { id, lanes, onChange });
  }

  /**
   * Start what is missing of `layers` in `view`; the part `first` has priority.
   * Returns the share of the view that is not there yet.
   */
  fill(layers, wanted) {
    const { view, first, shrink } = (this.#wanted = wanted);
    let lacking = 0;
    for (const layer of layers.filter((layer) => !this.#failed.has(layer))) {
      const plain = isPlain(layer);
      const size = plain ? [PLAIN * shrink, PLAIN * shrink] : DENOISED;
      const centre = middle(area(first) ? first : view);
      const rank = (box) => {
        const { x, y } = middle(box);
        return Math.hypot(x - centre.x, y - centre.y) + (plain || area(overlap(box, first)) ? 0 : 1e6);
      };
      const boxes = layer.gaps(view, shrink).flatMap((gap) => divide(gap, size)).sort((a, b) => rank(a) - rank(b));
      const busy = () => this.#flights.filter((flight) => isPlain(flight.layer) === plain).length;
      while (boxes.length && busy() < (plain ? 2 : this.lanes)) {
        this.#fetch(layer, overlap(boxes.shift(), layer.whole), wanted);
      }
      const coming = this.#flights.filter((flight) => flight.layer === layer).map((flight) => flight.box);
      const pixels = [...boxes, ...coming].reduce((sum, box) => sum + area(overlap(box, view)), 0);
      lacking = Math.max(lacking, pixels / area(view));
    }
    return Math.min(1, lacking);
  }

  /**
   * The settings have changed: give up the patches that wait at the server. The oldest is being worked on, which
   * cannot be stopped, so it may land; that also keeps the picture moving while a slider is dragged.
   */
  dropStale() {
    this.#failed.clear();
    for (const flight of this.#flights.filter(({ layer }) => !isPlain(layer)).slice(1)) flight.controller.abort();
  }

  isFetching(layer) {
    return this.#flights.some((flight) => flight.layer === layer);
  }

  close() {
    for (const flight of this.#flights) flight.controller.abort();
  }

  async #fetch(layer, box, { shrink, edit }) {
    const patch = layer.expect(box, shrink);
    const flight = { layer, box, controller: new AbortController() };
    const { signal } = flight.controller;
    this.#flights.push(flight);
    try {
      const json = { layer: layer.name, box, shrink, edit: layer.name === "before" ? {} : edit };
      const response = await call("POST", `photos/${this.id}/patch`, { json, signal });
      const pixels = new Uint8ClampedArray(await response.arrayBuffer());
      const bitmap = await createImageBitmap(new ImageData(pixels, Math.ceil((box[3] - box[1]) / shrink)));
      layer.land(patch, bitmap, this.#wanted);
    } catch (error) {
      layer.forget(patch);
      if (!signal.aborted) {
        this.#failed.add(layer);
        layer.close(); // an old result must not pass for that of these settings
        report(error);
      }
    }
    this.#flights.splice(this.#flights.indexOf(flight), 1);
    this.onChange();
  }
}
