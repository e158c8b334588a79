// Boxes are [top, left, bottom, right] in the photo's stored pixels, as on the server.

/** Requests start and end on this grid. It is a multiple of the network's grid and of every shrink factor. */
export const CELL = 32;

/** One number for each cell of a box. */
export class Cells {
  constructor(box) {
    this.box = box;
    [this.top, this.left] = [Math.floor(box[0] / CELL), Math.floor(box[1] / CELL)];
    [this.rows, this.columns] = [Math.ceil(box[2] / CELL) - this.top, Math.ceil(box[3] / CELL) - this.left];
    this.values = new Uint8Array(this.rows * this.columns);
  }

  /** The cells that a box touches, as one writable run for each row. */
  runs(box) {
    const left = Math.max(0, Math.floor(box[1] / CELL) - this.left);
    const right = Math.min(this.columns, Math.ceil(box[3] / CELL) - this.left);
    const bottom = Math.min(this.rows, Math.ceil(box[2] / CELL) - this.top);
    const runs = [];
    for (let row = Math.max(0, Math.floor(box[0] / CELL) - this.top); row < bottom && left < right; row++) {
      runs.push(this.values.subarray(row * this.columns + left, row * this.columns + right));
    }
    return runs;
  }

  fill(box, value) {
    for (const run of this.runs(box)) run.fill(value);
  }

  /** Fill the cells that are 0 with a few large boxes, and return those. */
  closeGaps() {
    const gaps = [];
    for (let start = this.values.indexOf(0); start >= 0; start = this.values.indexOf(0, start)) {
      const [row, column] = [Math.floor(start / this.columns), start % this.columns];
      let [height, width] = [1, 1];
      while (column + width < this.columns && !this.values[start + width]) width++;
      const below = () => this.values.subarray(start + height * this.columns).subarray(0, width);
      while (row + height < this.rows && !below().some(Boolean)) height++;
      const [top, left] = [(this.top + row) * CELL, (this.left + column) * CELL];
      gaps.push([top, left, top + height * CELL, left + width * CELL]);
      this.fill(gaps.at(-1), 1);
    }
    return gaps;
  }
}

export const area = ([top, left, bottom, right]) => Math.max(0, bottom - top) * Math.max(0, right - left);

export const overlap = (a, b) => [Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3])];

export const middle = ([top, left, bottom, right]) => ({ x: (left + right) / 2, y: (top + bottom) / 2 });

export function around(points, margin = 0) {
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  return [Math.min(...ys) - margin, Math.min(...xs) - margin, Math.max(...ys) + margin, Math.max(...xs) + margin];
}

/** Cut a box of whole cells into nearly equal parts of at most this height and width. */
export function divide([top, left, bottom, right], [height, width]) {
  const spans = (start, stop, longest) => {
    const count = Math.ceil((stop - start) / longest);
    const cut = (index) => start + Math.round(((stop - start) / CELL) * (index / count)) * CELL;
    return Array.from({ length: count }, (_, index) => [cut(index), cut(index + 1)]);
  };
  return spans(top, bottom, height).flatMap(([a, c]) => spans(left, right, width).map(([b, d]) => [a, b, c, d]));
}
