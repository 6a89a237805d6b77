import { call } from "./api.js";
import { showCreate } from "./create.js";
import { showFeed } from "./feed.js";
import { showFeeds } from "./feeds.js";

/** @type {{version: string, worker: string, default_to: string}} */
const server = await call("GET", "server").catch(() => ({ version: "", worker: location.host, default_to: "" }));
/** @type {HTMLElement} */ (document.getElementById("node")).textContent = server.worker;

let leaving = new AbortController();

function route() {
  leaving.abort();
  leaving = new AbortController();
  const page = /** @type {HTMLElement} */ (document.querySelector("main"));
  const [, section, name, tab = ""] = location.hash.split("/").map(decodeURIComponent);
  document.title = name ? `${name} · Tailrace` : "Tailrace";
  if (section === "new") showCreate(page, server.default_to);
  else if (section === "feeds" && name) showFeed(page, leaving.signal, name, tab);
  else showFeeds(page, leaving.signal);
}

addEventListener("hashchange", route);
route();
