// Small helpers for the document. Text only ever enters it through textContent.

export const $ = (id) => document.getElementById(id);

export const all = (selector) => [...document.querySelectorAll(selector)];

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** Mark which one of the buttons with a data-NAME attribute is chosen. */
export function press(name, value) {
  for (const button of all(`[data-${name}]`)) {
    button.setAttribute("aria-pressed", button.dataset[name] === String(value));
  }
}

export function onChoose(name, action) {
  for (const button of all(`[data-${name}]`)) button.onclick = () => action(button.dataset[name]);
}
