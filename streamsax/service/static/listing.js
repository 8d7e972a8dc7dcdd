// The list of streams. The server searches it and cuts it short, so its length does not matter here.

import { SERVER, addressOf, changeAddress, readAddress } from "./address.js";
import { streams } from "./client.js";
import { $, element, fill, setText, showStatus } from "./dom.js";
import { count, duration, rate } from "./format.js";

const PAGE = 100;
const POLL_MS = 1000;
const ACTIVE_SECONDS = 3;

export async function showListing(access) {
  // Whoever asked for the list gets it, even if it has one stream.
  let opensLoneStream = readAddress().search === undefined;
  let limit = PAGE;
  let hurry;
  $("search").value = readAddress().search ?? "";
  $("search").oninput = () => {
    changeAddress({ search: $("search").value });
    [limit, opensLoneStream] = [PAGE, false];
    hurry?.();
  };
  $("more").onclick = () => {
    limit += PAGE;
    hurry?.();
  };
  $("command").textContent = `streamsax publish recording.edf ${SERVER.replace(/^http/, "ws")}publish/eeg`;
  $("none").hidden = $("found").hidden = true;

  while (!access.signal.aborted) {
    const hurried = new Promise((resolve) => (hurry = resolve));
    const search = $("search").value;
    const listing = await streams(SERVER, { ...access, search, limit }).catch((error) => {
      if (error.status === 401) throw error;
    });
    if (access.signal.aborted) return;
    showStatus(listing ? "Connected" : "Disconnected");
    if (listing?.total === 1 && opensLoneStream) {
      return location.replace(addressOf({ stream: listing.streams[0].name }));
    }
    if (listing) {
      opensLoneStream = !listing.total && !search;
      render(listing, search);
    }
    await Promise.race([hurried, new Promise((resolve) => setTimeout(resolve, POLL_MS))]);
  }
}

function render({ streams: listed, total, time }, search) {
  const isCut = listed.length < total;
  const found = count(total, "stream") + (search ? " found" : "");
  setText($("total"), isCut ? `The first ${listed.length.toLocaleString("en")} of ${found}` : found);
  $("none").hidden = Boolean(total || search);
  $("found").hidden = !total;
  $("more").hidden = !isCut;
  const makeRow = () =>
    element("tr", {}, element("td", {}, element("a")), ...[1, 2, 3].map(() => element("td")));
  fill($("streams"), listed, makeRow, ({ cells: [name, channels, speed, activity] }, stream) => {
    const idle = stream.active === null ? Infinity : time - stream.active;
    const isActive = idle < ACTIVE_SECONDS;
    name.firstChild.href = addressOf({ stream: stream.name });
    setText(name.firstChild, stream.name);
    setText(channels, String(stream.channels.length));
    setText(speed, rate(stream) || "–");
    setText(activity, isActive ? "now" : idle === Infinity ? "never" : `${duration(Math.round(idle))} ago`);
    activity.classList.toggle("active", isActive);
  });
}
