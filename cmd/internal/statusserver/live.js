// Keeps the page up to date, unless it is hidden or has text selected.
let shown;

async function update() {
  if (!document.hidden && getSelection().isCollapsed) {
    try {
      const response = await fetch(location.href);
      if (!response.ok) throw new Error(response.statusText); // another job has the port now
      const text = await response.text();
      if (text !== shown) {
        shown = text;
        document.querySelector("main").replaceWith(new DOMParser().parseFromString(text, "text/html").querySelector("main"));
      }
      document.getElementById("gone").hidden = true;
    } catch {
      document.getElementById("gone").hidden = false;
    }
  }
  setTimeout(update, 1000);
}

setTimeout(update, 1000);
