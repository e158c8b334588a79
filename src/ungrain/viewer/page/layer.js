// One picture of the photo (the original, the result, the noise map...), held as the patches fetched so far.
//
// Patches cover what was on screen and no more: fixed tiles would make the network denoise about twice as much.
// A patch that is out of date is still drawn until a newer one covers it, so the picture never flashes.

import { Cells, area, overlap } from "./boxes.js";

const MOST_PIXELS = 24e6;

export class Layer {
  /** Oldest first: patches {box, shrink, bitmap}, whose bitmap is missing until it lands, and expiries {box}. */
  #log = [];

  constructor(name, whole) {
    this.name = name;
    this.whole = whole;
  }

  /** Note a patch as being on its way. */
  expect(box, shrink) {
    this.#log.push({ box, shrink });
    return this.#log.at(-1);
  }

  forget(patch) {
    this.#log = this.#log.filter((entry) => entry !== patch);
  }

  /**
   * Add a patch's picture, and free those that are hidden or, past a budget, old and out of `view`.
   * Patches shrunk by `coarse` or more are small and outlast the others: they show while the view moves.
   */
  land(patch, bitmap, { view, coarse }) {
    patch.bitmap = bitmap;
    const covered = new Cells(this.whole);
    let pixels = 0;
    for (const entry of this.#log.filter((entry) => entry.bitmap).reverse()) {
      const shows = (shrink) => !shrink || (entry.shrink >= coarse && shrink < coarse);
      const useful = covered.runs(entry.box).some((run) => run.some(shows));
      pixels += useful ? entry.bitmap.width * entry.bitmap.height : 0;
      if (useful && (pixels < MOST_PIXELS || entry.shrink >= coarse || area(overlap(entry.box, view)))) {
        covered.fill(entry.box, entry.shrink);
      } else {
        entry.bitmap.close();
        this.forget(entry);
      }
    }
    while (this.#log.length && !this.#log[0].shrink) this.#log.shift();
  }

  /** Everything fetched so far is out of date, in a box or everywhere. */
  expire(box = this.whole) {
    if (box === this.whole) this.#log = this.#log.filter((entry) => entry.shrink);
    if (this.#log.length) this.#log.push({ box });
  }

  /** The boxes in `view` for which no current patch, fine enough, has been asked. */
  gaps(view, shrink) {
    if (!area(view)) return [];
    const cells = new Cells(view);
    for (const entry of this.#log) cells.fill(entry.box, entry.shrink <= shrink ? 1 : 0);
    return cells.closeGaps();
  }

  patches(view) {
    return this.#log.filter((entry) => entry.bitmap && area(overlap(entry.box, view)));
  }

  close() {
    for (const entry of this.#log.splice(0)) entry.bitmap?.close();
  }
}
