// Photos from outside the opened folder: dropped on the page, or picked. The server keeps a temporary copy.

import { ask } from "./api.js";
import { $ } from "./dom.js";
import { tell } from "./messages.js";

/** `onAdded(photo, isFirst)` runs for each file that the server takes. */
export function watchDrops({ maxUpload }, onAdded) {
  async function add(files) {
    let first = true;
    for (const file of files) {
      try {
        // The server refuses it too, but a browser that is cut off while sending shows no reason.
        if (file.size > maxUpload) throw new Error(`larger than ${maxUpload / 2 ** 30} GiB; open it with ungrain view`);
        onAdded(await ask("POST", `dropped?name=${encodeURIComponent(file.name)}`, { body: file }), first);
        first = false;
      } catch (error) {
        tell(`${file.name}: ${error.message}`);
      }
    }
  }

  $("add").onclick = () => $("picker").click();
  $("picker").onchange = () => {
    add([...$("picker").files]);
    $("picker").value = "";
  };
  window.ondragover = (event) => {
    event.preventDefault();
    $("drop").hidden = !event.dataTransfer.types.includes("Files");
  };
  $("drop").ondragleave = () => ($("drop").hidden = true);
  window.ondrop = (event) => {
    event.preventDefault();
    $("drop").hidden = true;
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const files = items.filter((item) => !item.webkitGetAsEntry()?.isDirectory);
    if (files.length < items.length) tell("Drop the photos themselves, or open their folder with ungrain view FOLDER.");
    add(files.map((item) => item.getAsFile()));
  };
}
