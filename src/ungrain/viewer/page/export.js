// Starts an export, follows it, and says what became of each photo.

import { ask } from "./api.js";
import { $, element } from "./dom.js";
import { report } from "./messages.js";

const pause = () => new Promise((resolve) => setTimeout(resolve, 150));

export function watchExport({ formats, exporting }, editor, filmstrip) {
  $("format").append(...formats.map(({ value, label }) => element("option", { value, textContent: label })));

  async function start(ids, options = {}) {
    setBusy(true);
    await editor.saved;
    const json = { ids, format: $("format").value, shown: { [editor.id]: editor.edit }, ...options };
    await follow(() => ask("POST", "export", { json }));
  }

  async function follow(first) {
    try {
      let status = await first();
      for (; status.running; status = await ask("GET", "export")) {
        const { outcomes, total } = status;
        if (outcomes.length) $("export-progress").value = outcomes.length / total;
        $("export-summary").textContent = `Exporting ${Math.min(total, outcomes.length + 1)} of ${total}…`;
        await pause();
      }
      await conclude(status);
    } catch (error) {
      $("export-summary").textContent = "";
      report(error);
    }
    setBusy(false);
  }

  async function conclude({ outcomes, total }) {
    const [done, skipped, failed] = ["done", "skipped", "failed"].map((status) =>
      outcomes.filter((outcome) => outcome.status === status),
    );
    for (const { id } of done.filter(({ download }) => download)) {
      element("a", { href: `api/photos/${id}/download`, download: "" }).click();
      await pause(); // browsers drop downloads that start in a burst
    }
    const saved = total === 1 ? done[0]?.target : `${done.length} of ${total} photos`;
    const existing = skipped.length === 1 ? `${skipped[0].target} exists` : `${skipped.length} results exist`;
    $("export-summary").textContent = [
      done.length ? `Exported ${saved}.` : "Nothing was exported.",
      skipped.length ? `${existing} already.` : "",
    ].join(" ");
    const notes = [...failed, ...done].filter(({ note }) => note);
    $("export-notes").append(...notes.map(({ name, note }) => element("li", { textContent: `${name}: ${note}` })));
    offer("replace", skipped, { overwrite: true });
    offer("download", failed.filter(({ download }) => !download), { download: true });
  }

  function offer(button, outcomes, options) {
    $(button).hidden = !outcomes.length;
    $(button).onclick = () => start(outcomes.map(({ id }) => id), options);
  }

  function setBusy(busy) {
    $("exporting").hidden = !busy;
    $("export").disabled = $("export-all").disabled = $("format").disabled = busy;
    if (!busy) return;
    $("replace").hidden = $("download").hidden = true;
    $("export-progress").removeAttribute("value");
    $("export-summary").textContent = "";
    $("export-notes").replaceChildren();
  }

  $("export").onclick = () => start([editor.id]);
  $("export-all").onclick = () => start([...filmstrip.items.keys()]);
  $("stop").onclick = () => ask("DELETE", "export").catch(report);
  setBusy(exporting); // the page was reloaded during an export
  if (exporting) follow(() => ask("GET", "export"));
}
