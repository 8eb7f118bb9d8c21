// Builds elements, and brings the page in line with them. A string only ever
// becomes a text node or an attribute's value, never markup.

const handlers = ["onclick", "onpointermove", "onpointerleave"];

/** An HTML element, as in h("a.quiet", {href}, "text"). Attributes are optional, and null or false is left out. */
export const h = (name, ...rest) => build("http://www.w3.org/1999/xhtml", name, rest);

/** Like h, for SVG. */
export const svg = (name, ...rest) => build("http://www.w3.org/2000/svg", name, rest);

function build(namespace, name, children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElementNS(namespace, tag);
  const { class: more, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries({ ...attributes, class: [...classes, more].filter(Boolean).join(" ") || null })) {
    if (handlers.includes(key)) element[key] = value;
    else if (shown(value)) element.setAttribute(key, value);
  }
  element.append(...children.flat(Infinity).filter(shown));
  return element;
}

const shown = (value) => value != null && value !== false && value !== "";

/** Gives an element the children of another, changing only what differs, so that focus, selection and scrolling stay. */
export function patch(live, next) {
  const wanted = [...next.childNodes];
  while (live.childNodes.length > wanted.length) live.lastChild.remove();
  wanted.forEach((node, i) => {
    const old = live.childNodes[i];
    if (!old) live.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old.nodeType !== Node.TEXT_NODE) update(old, node);
    else if (old.textContent !== node.textContent) old.textContent = node.textContent;
  });
}

function update(old, node) {
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of handlers) old[name] = node[name];
  patch(old, node);
}
