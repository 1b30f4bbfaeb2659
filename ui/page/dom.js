// Makes elements, and brings the document up to date with them. Strings only ever become text nodes.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | false>} Attributes */

const SVG_TAGS = new Set(["svg", "path", "rect", "line", "text"]);

/**
 * @param {string} selector A tag and its classes, such as "p.note".
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function make(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) element.setAttribute(name, String(value));
  }
  for (const child of children.flat()) {
    if (child) element.append(child);
  }
  return element;
}

/** @param {string} selector @param {(Child | Child[])[]} children */
export const tag = (selector, ...children) => make(selector, {}, ...children);

/** A name from the network. Its style keeps its spaces and its order. @param {string} text */
export const name = (text) => make("bdi.name", { title: text }, text);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Changes only what differs, so that the scroll position, the focus and selected text survive a refresh.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, children) {
  const wanted = children.flatMap((child) => (child ? [typeof child === "string" ? new Text(child) : child] : []));
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
  wanted.forEach((fresh, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(fresh);
    else if (old.isEqualNode(fresh)) return;
    else if (old instanceof Element && fresh instanceof Element && old.tagName === fresh.tagName) update(old, fresh);
    else old.replaceWith(fresh);
  });
}

/** @param {Element} old @param {Element} fresh */
function update(old, fresh) {
  for (const attribute of old.getAttributeNames()) {
    if (!fresh.hasAttribute(attribute)) old.removeAttribute(attribute);
  }
  for (const { name: attribute, value } of fresh.attributes) {
    if (old.getAttribute(attribute) !== value) old.setAttribute(attribute, value);
  }
  patch(old, [...fresh.childNodes]);
}
