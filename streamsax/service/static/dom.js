// Building the page. Other people's text only ever goes in as text.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves equal text alone, so that a selection survives and a screen reader does not repeat itself. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Give `parent` one child for each item. Children are reused, so that none loses the focus or a click. */
export function fill(parent, items, make, update) {
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  items.forEach((item, index) => update(parent.children[index] ?? parent.appendChild(make()), item, index));
}

export function showStatus(status) {
  if ($("status").dataset.status === status) return;
  $("status").textContent = $("status").dataset.status = status;
  $("offline").hidden = status !== "Disconnected";
}
