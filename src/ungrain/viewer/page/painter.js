// Draws layers, and the stroke in progress, on the canvas.

import { around } from "./boxes.js";

/** Seldom found in photos, unlike the usual red. */
const TINT = "#e040fb";

export class Painter {
  constructor(canvas, camera) {
    this.context = canvas.getContext("2d");
    this.camera = camera;
    this.pose = camera.pose;
    const corners = [{ x: 0, y: 0 }, { x: canvas.width, y: canvas.height }];
    this.view = around(corners.map((corner) => camera.toPhoto(corner, this.pose)));
    this.context.reset();
  }

  /** The filmstrip's picture, which is upright already, stands in until the first patch lands. */
  placeholder(image) {
    const { context, camera, pose } = this;
    const matrix = camera.placement(pose).scale(pose.scale);
    const ends = [{ x: 0, y: 0 }, { x: camera.whole[3], y: camera.whole[2] }];
    const [top, left, bottom, right] = around(ends.map((end) => matrix.transformPoint(end)));
    context.drawImage(image, left, top, right - left, bottom - top);
  }

  /** Draw to the right of the column `from`. Patches replace what lies under them, transparent parts included. */
  layer(layer, from = 0) {
    const { context, pose } = this;
    context.save();
    context.beginPath();
    context.rect(from, 0, context.canvas.width, context.canvas.height);
    context.clip();
    context.setTransform(this.camera.placement(pose));
    for (const { box, shrink, bitmap } of layer.patches(this.view)) {
      // Whole screen pixels at the edges, or hairlines would show between patches.
      const [top, left, bottom, right] = box.map((edge) => Math.round(edge * pose.scale));
      const place = [left, top, right - left, bottom - top];
      context.imageSmoothingEnabled = shrink > 1 || !(pose.scale === 1 || pose.scale >= 2);
      context.imageSmoothingQuality = pose.scale * shrink < 0.5 ? "medium" : "low";
      context.clearRect(...place);
      context.drawImage(bitmap, 0, 0, (box[3] - box[1]) / shrink, (box[2] - box[0]) / shrink, ...place);
    }
    context.restore();
  }

  /** A sketch of a stroke on the mask's canvas; the server's soft-edged one replaces it. */
  stroke({ points, radius, opacity, erase }) {
    const { context, pose } = this;
    context.save();
    context.setTransform(this.camera.placement(pose).scale(pose.scale));
    context.beginPath();
    context.rect(0, 0, this.camera.whole[3], this.camera.whole[2]);
    context.clip();
    context.globalCompositeOperation = erase ? "destination-out" : "source-over";
    context.strokeStyle = `rgb(0 0 0 / ${opacity})`;
    context.lineWidth = 1.6 * radius;
    context.lineCap = context.lineJoin = "round";
    context.beginPath();
    context.moveTo(points[0][0] + 0.01, points[0][1]); // a line of no length is not drawn
    for (const point of points) context.lineTo(...point);
    context.stroke();
    context.restore();
  }

  /** Give everything drawn so far the mask's colour. */
  tint() {
    const { context } = this;
    context.globalCompositeOperation = "source-in";
    context.fillStyle = TINT;
    context.fillRect(0, 0, context.canvas.width, context.canvas.height);
  }
}
