// Makes elements and controls. Text goes in only as text nodes, so a name is never markup.

/** @typedef {Node | string | null | undefined | false} Child */

/** @param {Element} element @param {Members} attributes @param {(Child | Child[])[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name.slice('on'.length), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat()) {
    if (child) element.append(child);
  }
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Members} attributes @param {(Child | Child[])[]} children
 */
function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  fill(element, attributes, children);
  return element;
}

/** @param {string} tag @param {Members} attributes @param {(Child | Child[])[]} children */
function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  fill(element, attributes, children);
  return element;
}

/** @param {Element} element @param {(Child | Child[])[]} children */
function refill(element, ...children) {
  element.replaceChildren();
  fill(element, {}, children);
}

/** @param {string} selector */
function one(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * A control's `id` brings the focus back to it, wherever it is after the page is drawn again.
 * @param {string} id @param {string} text @param {() => void} act @param {Members} more
 */
function button(id, text, act, more = {}) {
  return el('button', { type: 'button', id, onclick: act, ...more }, text);
}

/**
 * Nothing if there is no choice.
 * @param {string} id @param {string} label @param {string[]} texts @param {number} chosen
 * @param {(index: number) => void} choose
 */
function chooser(id, label, texts, chosen, choose) {
  if (texts.length < 2) return null;
  const options = texts.map((text) => el('option', {}, text));
  const select = el('select', { id, onchange: () => redraw(() => choose(select.selectedIndex)) });
  select.append(...options);
  select.selectedIndex = chosen;
  return el('label', {}, label, select);
}

/** @param {(Child | Child[])[]} children */
function tools(...children) {
  return el('div', { class: 'tools' }, ...children);
}

/** @param {(Child | Child[])[]} children */
function note(...children) {
  return el('p', { class: 'note' }, ...children);
}

/** @param {string} heading @param {Child} text */
function paragraph(heading, text) {
  return el('p', {}, el('b', {}, heading), ' ', text);
}

/** @param {string} id @param {string} title @param {(Child | Child[])[]} children */
function section(id, title, ...children) {
  return el('section', { id, 'aria-label': title }, el('h2', {}, title), ...children);
}

/**
 * Terms and their texts, without those that have none.
 * @param {[string, Child][]} pairs
 */
function facts(pairs) {
  const given = pairs.filter(([, text]) => text);
  return el(
    'dl',
    {},
    given.flatMap(([term, text]) => [el('dt', {}, term), el('dd', {}, text)]),
  );
}

/**
 * The present theme's value for a variable of page.css.
 * @param {string} name
 */
function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** @param {string} title @param {string} extension @param {Blob | null} content */
function save(title, extension, content) {
  if (!content) return;
  const stem = title
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, '-')
    .replace(/^-|-$/g, '');
  const href = URL.createObjectURL(content);
  el('a', { href, download: `${stem}.${extension}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
