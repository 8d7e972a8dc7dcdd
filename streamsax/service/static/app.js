// The page's start: it shows what the address names, and looks after the token and the theme.

import { readAddress } from "./address.js";
import { $, showStatus } from "./dom.js";
import { showListing } from "./listing.js";
import { showViewer } from "./viewer.js";

const TOKEN = "streamsax.token";
const THEME = "streamsax.theme";

let visit = new AbortController();

function reveal(shown) {
  for (const id of ["login", "listing", "viewer"]) $(id).hidden = id !== shown;
}

async function route() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const access = { token: sessionStorage.getItem(TOKEN), signal };
  const { stream } = readAddress();
  document.title = stream ? `${stream} · streamsax` : "streamsax";
  showStatus("Connecting");
  reveal(stream ? "viewer" : "listing");
  try {
    await (stream ? showViewer(stream, access) : showListing(access));
  } catch (error) {
    if (signal.aborted) return;
    if (error.status !== 401) throw error;
    visit.abort();
    askForToken(Boolean(access.token));
  }
}

function askForToken(wasRefused) {
  sessionStorage.removeItem(TOKEN);
  showStatus("Locked");
  reveal("login");
  $("login-error").textContent = wasRefused ? "The server refused that token." : "";
  $("token").focus();
}

$("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem(TOKEN, $("token").value.trim());
  $("token").value = "";
  route();
};

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (prefersDark.matches ? "dark" : "light");

function applyTheme() {
  const theme = localStorage.getItem(THEME) ?? systemTheme();
  document.documentElement.dataset.theme = theme;
  $("theme").setAttribute("aria-pressed", theme === "dark");
  dispatchEvent(new Event("themechange"));
}

$("theme").onclick = () => {
  const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  if (theme === systemTheme()) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, theme);
  applyTheme();
};

prefersDark.onchange = applyTheme;
addEventListener("hashchange", route);
applyTheme();
route();
