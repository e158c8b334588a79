// Keyboard shortcuts. Most press the control that names them in its data-key, so the two cannot differ.

import { $, all } from "./dom.js";

const HOLD = [" ", "\\"];
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

function click(control) {
  if (!control.closest("[inert]")) control.click();
}

function nudge(slider, steps) {
  if (slider.closest("[inert]")) return;
  slider.stepUp(steps);
  for (const type of ["input", "change"]) slider.dispatchEvent(new Event(type));
}

export function watchKeys(stage, filmstrip) {
  const withCamera = (move) => {
    if (!stage.isOpen) return;
    move(stage.camera);
    stage.update();
  };
  const zoomBy = (factor) => withCamera((camera) => camera.zoomTo(camera.goal.scale * factor));
  const plain = {
    ...Object.fromEntries(all("[data-key]").map((control) => [control.dataset.key, () => click(control)])),
    "+": () => zoomBy(2),
    "=": () => zoomBy(2),
    "-": () => zoomBy(0.5),
    ",": () => nudge($("strength"), -2),
    ".": () => nudge($("strength"), 2),
    "[": () => nudge($("size"), -2),
    "]": () => nudge($("size"), 2),
    arrowleft: () => filmstrip.step(-1),
    arrowright: () => filmstrip.step(1),
  };

  function actionFor({ key, ctrlKey, metaKey, altKey, shiftKey, target }) {
    const name = key.toLowerCase();
    // AltGr, which many keyboards need for brackets, arrives as Ctrl and Alt together.
    if (metaKey || (ctrlKey && !altKey)) {
      const id = { z: shiftKey ? "redo" : "undo", y: "redo", s: shiftKey ? "export-all" : "export" }[name];
      return id && (() => click($(id)));
    }
    // Someone who tabbed to a control needs its own keys; after a click they stay shortcuts.
    const ownKey = key in ARROWS ? target.matches("input, select") : key === " " && target === tabbedTo;
    if (ownKey || (altKey && /^\w/.test(key))) return null;
    if (HOLD.includes(key)) return () => stage.set({ original: true });
    if (shiftKey && key in ARROWS) {
      const [x, y] = ARROWS[key].map((sign) => (sign * $("canvas").height) / 4);
      return () => withCamera((camera) => camera.panBy(x, y, true));
    }
    return plain[name];
  }

  let tabbedTo = null;
  addEventListener("pointerdown", () => (tabbedTo = null));
  addEventListener("keydown", (event) => {
    if (event.target.matches("input[type=number]") || $("shortcuts").open) return;
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
  addEventListener("keyup", (event) => {
    if (event.key === "Tab") tabbedTo = event.target;
    // AltGr may be let go first, and then the key comes up under another name.
    if (!stage.state.original || !(HOLD.includes(event.key) || event.key.startsWith("Alt"))) return;
    event.preventDefault();
    stage.set({ original: false });
  });
  addEventListener("blur", () => stage.set({ original: false }));
  $("help").onclick = () => $("shortcuts").showModal();
}
