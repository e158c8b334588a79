// Puts the parts together, and opens photos.

import { ask } from "./api.js";
import { Brush } from "./brush.js";
import { watchCommand } from "./command.js";
import { $, all } from "./dom.js";
import { watchDrops } from "./drop.js";
import { Editor } from "./editor.js";
import { watchExport } from "./export.js";
import { Filmstrip } from "./filmstrip.js";
import { watchGestures } from "./gestures.js";
import { watchKeys } from "./keys.js";
import { notice, tell } from "./messages.js";
import { Stage } from "./stage.js";

const session = await ask("GET", "session").catch((error) => {
  notice("The viewer cannot start", error.message);
  throw error;
});
const stage = new Stage(session);
const editor = new Editor(session);
const filmstrip = new Filmstrip(open);
const refreshCommand = watchCommand(editor);
let opening;

async function open(id) {
  const { photo, image } = filmstrip.items.get(id);
  opening?.abort();
  const { signal } = (opening = new AbortController());
  history.replaceState(null, "", `#${id}`);
  filmstrip.select(id);
  $("name").textContent = photo.name;
  $("facts").textContent = "";
  document.title = `${photo.name} – ungrain`;
  enableControls(false);
  notice();
  stage.close(image);
  try {
    await editor.saved;
    const opened = { id, ...(await ask("GET", `photos/${id}`, { signal })) };
    $("facts").textContent = opened.facts.join(" · ");
    if (opened.warning) tell(opened.warning);
    editor.open(opened);
    stage.open(opened, image);
    enableControls(true);
    refreshCommand();
  } catch (error) {
    if (signal.aborted) return;
    stage.close();
    notice(`${photo.name} cannot be opened`, error.message);
  }
}

function enableControls(enabled) {
  for (const group of all("[data-needs-photo]")) group.inert = !enabled;
}

editor.addEventListener("change", ({ detail }) => stage.isOpen && stage.setEdit(editor.edit, detail.box));
editor.addEventListener("saved", ({ detail }) => filmstrip.markEdited(detail));
watchGestures(stage, new Brush(stage, editor));
watchKeys(stage, filmstrip);
watchExport(session, editor, filmstrip);
watchDrops(session, (photo, isFirst) => {
  filmstrip.add(photo);
  if (isFirst) open(photo.id);
});

for (const photo of session.photos) filmstrip.add(photo);
const first = [location.hash.slice(1), session.photos[0]?.id].find((id) => filmstrip.items.has(id));
if (first) open(first);
else notice("Drop photos here", "They stay on this computer. To browse a folder, run ungrain view FOLDER.");
