// The table, the digest and the timeline. The table sorts even where the land cannot be drawn.
import { clamp } from "./camera.js";

/** @param {HTMLTableElement} table */
export function makeSortable(table) {
  const [headings, body] = [[...table.rows[0].cells], table.tBodies[0]];
  let shown = [...body.rows].filter((row) => !row.hidden);
  headings.forEach((heading, column) => {
    /** @param {HTMLTableRowElement} row */
    const cell = (row) => row.cells[column];
    heading.addEventListener("click", () => {
      if (heading.ariaSort) {
        heading.ariaSort = heading.ariaSort === "ascending" ? "descending" : "ascending";
        shown.reverse();
      } else {
        for (const other of headings) other.ariaSort = null;
        heading.ariaSort = column ? "descending" : "ascending";
        // By an amount, the rows are its top ones. By name, they stay the same.
        shown = column
          ? [...body.rows].sort((a, b) => Number(cell(b).dataset.amount) - Number(cell(a).dataset.amount))
          : shown.sort((a, b) => `${cell(a).textContent}`.localeCompare(`${cell(b).textContent}`));
        shown = shown.slice(0, Number(table.dataset.rows));
      }
      for (const row of body.rows) row.hidden = !shown.includes(row);
      body.prepend(...shown);
    });
  });
}

/**
 * Whatever in the panels is about a plot or a time leads there.
 * @param {(plot: number | null, wall: number | null) => void} go
 * @param {(plot: number | null) => void} preview
 */
export function linkPanels(go, preview) {
  for (const link of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-plot], [data-wall]"))) {
    const [plot, wall] = [link.dataset.plot, link.dataset.wall].map((text) => (text ? Number(text) : null));
    link.addEventListener("click", () => go(plot, wall));
    link.addEventListener("pointerenter", (event) => event.pointerType === "mouse" && wall === null && preview(plot));
    link.addEventListener("pointerleave", () => preview(null));
  }
}

/** @param {number | null} plot */
export function markPlot(plot) {
  for (const link of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("tr[data-plot], #layers button"))) {
    link.classList.toggle("lit", link.dataset.plot === String(plot));
  }
}

/** Pointing at the timeline tells the load then, and whose it was. @param {HTMLElement} track @param {HTMLElement} line @param {string[]} readings */
export function tellReadings(track, line, readings) {
  track.addEventListener("pointermove", (event) => {
    const { x, width } = track.getBoundingClientRect();
    line.textContent = readings[clamp(Math.floor(((event.clientX - x) / width) * readings.length), 0, readings.length - 1)];
  });
  track.addEventListener("pointerleave", () => line.replaceChildren());
}
