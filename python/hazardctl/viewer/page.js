// The panel beside the scene. Every string goes in as text, never as markup.
"use strict";

const ASK_EVERY_MS = 100;
const SILENT_AFTER_MS = 1500;
const element = (id) => document.getElementById(id);
const socket = new WebSocket(`ws://${location.host}${location.pathname}panel`);
let silence;

// Keeps the elements that are there, so that a selection or a scroll outlives an update.
function fill(parent, children) {
  while (parent.children.length > children.length) parent.lastChild.remove();
  children.forEach(([tag, text, tone], index) => {
    const child = parent.children[index] ?? parent.appendChild(document.createElement(tag));
    if (child.textContent !== text) child.textContent = text;
    child.className = tone ?? "";
  });
}

function showState({ headline, tone, lines, live }) {
  document.title = `${headline} - hazardctl`;
  document.body.classList.toggle("stale", !live);
  element("state").className = tone;
  element("headline").textContent = headline;
  fill(element("lines"), lines.map((line) => ["p", line]));
}

function showSilence(headline, line) {
  showState({ headline, tone: "warn", lines: [line, "To stop the robot, use the remote."], live: false });
}

function show(panel) {
  showState(panel);
  element("stop").disabled = !panel.can_stop;
  fill(element("rows"), panel.rows.flatMap(([label, text, tone]) => [["dt", label], ["dd", text, tone]]));
  element("caption").textContent = panel.caption;
  element("view").hidden = !panel.caption;
  if (panel.camera) element("camera").src = panel.camera;
  const legend = Object.entries(panel.legend);
  fill(element("legend"), legend.map(([name]) => ["li", name]));
  legend.forEach(([, rgb], index) => element("legend").children[index].style.setProperty("--colour", `rgb(${rgb})`));
}

// It asks for each update, so a slow browser is never sent a backlog that would pass for the present.
function ask() {
  if (socket.readyState !== WebSocket.OPEN) return;
  socket.send("next");
  silence = setTimeout(showSilence, SILENT_AFTER_MS, "No news", "hazardctl does not answer, so this page is out of date.");
}

socket.onopen = ask;
socket.onmessage = ({ data }) => {
  clearTimeout(silence);
  show(JSON.parse(data));
  element("scene").src ||= "scene?darkMode&hideViserLogo"; // Only now, since the stop button must not wait for it.
  setTimeout(ask, ASK_EVERY_MS);
};
socket.onclose = () => {
  clearTimeout(silence);
  element("stop").disabled = true;
  const last = element("rows").children.length ? ` It last said: ${element("headline").textContent}.` : "";
  showSilence("Disconnected", `The run has ended, or the connection is lost.${last}`);
};
element("stop").onclick = () => socket.send("stop");
