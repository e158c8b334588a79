// The open photo's edit: its sliders, model and mask, the mask's history, and saving all of it.

import { ask } from "./api.js";
import { around } from "./boxes.js";
import { $, clamp, element } from "./dom.js";
import { report } from "./messages.js";

const SLIDERS = ["strength", "luminance", "colour"];
/** How far past a stroke the result can change: further than any model sees. */
const REACH = 128;

/** Sends "change" with the box that it affects, if not all, and "saved" with the ids and whether they are edited. */
export class Editor extends EventTarget {
  /** Settles when every change so far is stored. */
  saved = Promise.resolve();
  #past = [];
  #future = [];

  constructor({ models, maxStrength }) {
    super();
    $("model").append(...models.map(({ value, label }) => element("option", { value, textContent: label })));
    $("model").onchange = () => this.commit({ model: $("model").value });
    for (const name of SLIDERS) {
      const [slider, number] = [$(name), $(`${name}-number`)];
      number.max = maxStrength;
      slider.oninput = () => this.#change({ [name]: slider.valueAsNumber });
      slider.onchange = () => this.commit({});
      slider.ondblclick = () => this.commit({ [name]: 1 });
      number.onchange = () => this.commit(number.value ? { [name]: clamp(number.valueAsNumber, 0, maxStrength) } : {});
    }
    $("reset").onclick = () => this.commit(Object.fromEntries(SLIDERS.map((name) => [name, 1])));
    $("apply-all").onclick = () => this.#applyToAll();
    $("clear").onclick = () => this.#remember([]);
    $("undo").onclick = () => this.#travel(this.#past, this.#future);
    $("redo").onclick = () => this.#travel(this.#future, this.#past);
  }

  /** The strokes of an earlier visit can be undone too. */
  open({ id, edit }) {
    Object.assign(this, { id, edit });
    this.#past = edit.mask.map((_, count) => edit.mask.slice(0, count));
    this.#future = [];
    this.#show();
  }

  commit(changes, box) {
    this.#change(changes, box);
    this.#store("PUT", `photos/${this.id}/edit`);
  }

  addToMask(step) {
    this.#remember([...this.edit.mask, step]);
  }

  #remember(mask) {
    this.#future = [];
    this.#travel([mask], this.#past);
  }

  #travel(from, to) {
    const [old, mask] = [this.edit.mask, from.pop()];
    to.push(old);
    const changed = old.length > mask.length ? old.slice(mask.length) : mask.slice(old.length);
    const { points, radius } = changed.length === 1 ? changed[0] : {};
    this.commit({ mask }, points && around(points.map(([x, y]) => ({ x, y })), radius + REACH));
  }

  #change(changes, box) {
    const differs = Object.entries(changes).some(([name, value]) => this.edit[name] !== value);
    this.edit = { ...this.edit, ...changes };
    this.#show();
    if (differs) this.dispatchEvent(new CustomEvent("change", { detail: { box } }));
  }

  #applyToAll() {
    if (confirm("Give every photo these sliders and this model? Each keeps its own mask.")) this.#store("PUT", "edits");
  }

  /** One at a time, so that the last change is the one that stays. */
  #store(method, path) {
    const json = this.edit;
    this.saved = this.saved
      .then(() => ask(method, path, { json }))
      .then((edited) => this.dispatchEvent(new CustomEvent("saved", { detail: edited })), report);
  }

  #show() {
    for (const name of SLIDERS) {
      $(name).value = this.edit[name];
      $(`${name}-number`).value = this.edit[name].toFixed(2);
    }
    $("model").value = this.edit.model;
    $("undo").disabled = !this.#past.length;
    $("redo").disabled = !this.#future.length;
    $("clear").disabled = !this.edit.mask.length;
  }
}
