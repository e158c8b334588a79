// The command line that matches the export. It is fetched only while shown, since that writes the mask's file.

import { ask } from "./api.js";
import { $ } from "./dom.js";
import { report } from "./messages.js";

/** Returns the function that brings it up to date. */
export function watchCommand(editor) {
  let controller;

  async function refresh() {
    controller?.abort();
    controller = new AbortController();
    $("copy").disabled = true;
    $("copy").textContent = "Copy";
    if (!$("command-line").open || !editor.id) return;
    try {
      const json = { edit: editor.edit, format: $("format").value };
      $("command").textContent = await ask("POST", `photos/${editor.id}/command`, { json, signal: controller.signal });
      $("copy").disabled = false;
    } catch (error) {
      if (error.name !== "AbortError") $("command").textContent = "";
      report(error);
    }
  }

  $("command-line").ontoggle = () => refresh().then(() => $("copy").scrollIntoView({ block: "nearest" }));
  $("format").onchange = refresh;
  editor.addEventListener("saved", refresh);
  $("copy").onclick = () =>
    navigator.clipboard.writeText($("command").textContent).then(() => ($("copy").textContent = "Copied"), report);
  return refresh;
}
