// Pointer and wheel on the photo: pan, zoom, the split, and handing strokes to the brush.

import { $, onChoose } from "./dom.js";

/** Where an event lies, in the canvas's own pixels. */
function at(event) {
  const { left, top } = $("canvas").getBoundingClientRect();
  return { x: (event.clientX - left) * devicePixelRatio, y: (event.clientY - top) * devicePixelRatio };
}

export function watchGestures(stage, brush) {
  const canvas = $("canvas");
  const pointers = new Map();

  const zoom = (scale, options) => {
    if (!stage.isOpen) return;
    stage.camera.zoomTo(scale, options);
    stage.update();
  };

  canvas.onpointerdown = (event) => {
    if (!stage.isOpen || event.button === 2) return;
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, at(event));
    if (pointers.size > 1) brush.cancel();
    else if (brush.active && event.button === 0 && !stage.state.original) brush.begin(at(event));
  };

  canvas.onpointermove = (event) => {
    const [from, to] = [pointers.get(event.pointerId), at(event)];
    brush.hover(to);
    if (!from || !stage.isOpen) return;
    pointers.set(event.pointerId, to);
    if (stage.state.sketch) return brush.extend(to);
    const other = [...pointers.values()].find((point) => point !== to);
    if (other) {
      const span = ({ x, y }) => Math.hypot(x - other.x, y - other.y) || 1;
      zoom((stage.camera.goal.scale * span(to)) / span(from), { about: other, glide: false });
    }
    stage.camera.panBy((to.x - from.x) / pointers.size, (to.y - from.y) / pointers.size);
    stage.update();
  };

  canvas.onlostpointercapture = (event) => {
    pointers.delete(event.pointerId);
    brush.end();
  };

  canvas.onpointerleave = () => brush.hover(null);

  canvas.ondblclick = (event) => {
    if (stage.isOpen && !brush.active) zoom(stage.camera.fitted ? 1 : 0, { about: at(event) });
  };

  const onWheel = (event) => {
    event.preventDefault();
    // A pinch on a trackpad comes as small steps with ctrlKey set.
    const steps = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
    zoom(stage.camera?.goal.scale * Math.exp(-steps / 400), { about: at(event) });
  };
  $("stage").addEventListener("wheel", onWheel, { passive: false });

  onChoose("zoom", (scale) => zoom(Number(scale) || 0));
  onChoose("view", (view) => stage.set({ view }));
  watchSplit(stage);
}

function watchSplit(stage) {
  const split = $("split");
  split.onpointerdown = (event) => {
    event.preventDefault(); // it takes no focus, so the arrow keys still change photo
    split.setPointerCapture(event.pointerId);
  };
  split.onpointermove = (event) => {
    if (split.hasPointerCapture(event.pointerId)) stage.set({ split: at(event).x / $("canvas").width });
  };
  split.onkeydown = (event) => {
    const step = { ArrowLeft: -0.02, ArrowRight: 0.02, Home: -1, End: 1 }[event.key];
    if (!step) return;
    event.stopPropagation();
    stage.set({ split: stage.state.split + step });
  };
}
