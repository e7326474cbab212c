// Keeps the part #live up to date, with the focus and the open details where they were. Pages work without it.
const FOCUSABLE = "a, button, summary, input";
const all = (selector) => [...document.querySelectorAll(`#live :is(${selector})`)];
let pressing = false, shown = document.getElementById("live")?.innerHTML;
addEventListener("pointerdown", () => (pressing = true));
for (const ending of ["pointerup", "pointercancel"]) addEventListener(ending, () => setTimeout(() => (pressing = false), 500));

async function refresh() {
  const response = await fetch(location.href, {headers: {"X-Live": "1"}});
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("live");
  if (!fresh) throw new Error(response.statusText);
  if (fresh.innerHTML === shown || pressing || !getSelection().isCollapsed) return;
  const identity = (element) => element.href ?? element.textContent;
  const focused = all(FOCUSABLE).includes(document.activeElement) && identity(document.activeElement);
  const open = all("details").map((details) => details.open), scrolled = all(".scroll").map((box) => box.scrollLeft);
  shown = fresh.innerHTML;
  document.getElementById("live").replaceWith(fresh);
  all("details").forEach((details, place) => (details.open = open[place]));
  all(".scroll").forEach((box, place) => (box.scrollLeft = scrolled[place]));
  all(FOCUSABLE).find((element) => identity(element) === focused)?.focus({preventScroll: true});
}

async function keepRefreshing() {
  if (!document.hidden) document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  setTimeout(keepRefreshing, 2000);
}

if (shown !== undefined) setTimeout(keepRefreshing, 1000);
