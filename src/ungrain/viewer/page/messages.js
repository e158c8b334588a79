// What the page tells the user: a passing message, or a notice in place of the photo.

import { $, element } from "./dom.js";

const SHOWN_FOR = 12_000;

export function tell(text) {
  if ([...$("messages").children].some((message) => message.textContent === text)) return;
  const message = element("button", { textContent: text, title: "Dismiss", onclick: () => message.remove() });
  $("messages").append(message);
  setTimeout(() => message.remove(), SHOWN_FOR);
}

export function report(error) {
  if (error.name !== "AbortError") tell(error.message);
}

/** Without a heading, the notice goes away. */
export function notice(heading = "", text = "") {
  $("notice").hidden = !heading;
  $("notice").querySelector("h2").textContent = heading;
  $("notice").querySelector("p").textContent = text;
}
