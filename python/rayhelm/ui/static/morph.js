// Changes a page in place, so that focus, selection and typed text outlast an update.

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // A log looks after its own content.
  if (old.localName === "log-view" || old.isEqualNode(fresh)) return;
  copyAttributes(old, fresh);
  const wanted = partners(old, fresh);
  const kept = new Set(wanted.map(([node]) => node));
  for (const node of [...old.childNodes]) if (!kept.has(node)) node.remove();
  let place = old.firstChild;
  for (const [node, model] of wanted) {
    if (node === place) place = place.nextSibling;
    else old.insertBefore(node, place);
    if (node !== model) morph(node, model);
  }
}

// For each fresh child, the old one that stands for it: by its id, or else the next of its kind.
function partners(old, fresh) {
  const spare = Map.groupBy(old.childNodes, keyOf);
  return [...fresh.childNodes].map((model) => [spare.get(keyOf(model))?.shift() ?? model, model]);
}

function keyOf(node) {
  if (node.nodeName === "OPTION") return node.value;
  return node.getAttribute?.("id") ?? `${node.nodeName} ${node.className}`;
}

function copyAttributes(old, fresh) {
  const isTheReaders = (name) => name === "open" || name === "aria-disabled";
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !isTheReaders(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}
