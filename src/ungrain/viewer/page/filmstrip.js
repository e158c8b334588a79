// The row of photos. Thumbnails load as they scroll into view, one at a time, to leave the photo its connections.

import { $, element } from "./dom.js";

export class Filmstrip {
  /** By id, in order: {photo, button, image}. */
  items = new Map();
  #wanted = new Set();
  #loading = false;
  #watcher = new IntersectionObserver((entries) => this.#seen(entries), { root: $("filmstrip"), rootMargin: "200px" });

  constructor(onChoose) {
    this.onChoose = onChoose;
    const sideways = (event) => ($("filmstrip").scrollLeft += event.deltaY);
    $("filmstrip").addEventListener("wheel", sideways, { passive: true });
  }

  add(photo) {
    if (this.items.has(photo.id)) return;
    const image = element("img", { alt: "", draggable: false });
    const button = element("button", { title: photo.name, tabIndex: -1, onclick: () => this.onChoose(photo.id) });
    button.dataset.id = photo.id;
    button.append(image, element("span", { textContent: photo.name }));
    $("filmstrip").append(button);
    this.items.set(photo.id, { photo, button, image });
    this.markEdited({ [photo.id]: photo.edited });
    this.#watcher.observe(button);
  }

  markEdited(edited) {
    for (const [id, state] of Object.entries(edited)) this.items.get(id)?.button.classList.toggle("edited", state);
  }

  /** Only the current photo is a tab stop; the arrow keys reach the others. */
  select(id) {
    this.current = id;
    for (const [other, { button }] of this.items) {
      button.setAttribute("aria-current", other === id);
      button.tabIndex = other === id ? 0 : -1;
    }
    const { button } = this.items.get(id);
    if ($("filmstrip").contains(document.activeElement)) button.focus({ preventScroll: true });
    button.scrollIntoView({ inline: "center", block: "nearest" });
  }

  step(count) {
    const ids = [...this.items.keys()];
    const id = ids[ids.indexOf(this.current) + count];
    if (id) this.onChoose(id);
  }

  #seen(entries) {
    for (const { target, isIntersecting } of entries) this.#wanted[isIntersecting ? "add" : "delete"](target);
    this.#loadNext();
  }

  #loadNext() {
    const [button] = this.#wanted;
    if (!button || this.#loading) return;
    const { photo, image } = this.items.get(button.dataset.id);
    this.#loading = true;
    this.#watcher.unobserve(button);
    image.onload = image.onerror = (event) => {
      button.classList.toggle("bad", event.type === "error");
      this.#wanted.delete(button);
      this.#loading = false;
      this.#loadNext();
    };
    image.src = `api/photos/${photo.id}/thumbnail`;
  }
}
