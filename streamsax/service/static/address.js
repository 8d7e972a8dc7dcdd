// The view, as the address bar keeps it: #stream=eeg&channel=O1&match=a%2Bh&span=256, or #search=lab.

export const SERVER = new URL(".", location.href).href;

export const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function addressOf(view) {
  return `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value != null))}`;
}

/** Change the address without adding to the browser's history. */
export function changeAddress(changes) {
  history.replaceState(null, "", addressOf({ ...readAddress(), ...changes }));
}

export const subscriptionTo = (name) => `${SERVER}subscribe/${encodeURIComponent(name)}`;
