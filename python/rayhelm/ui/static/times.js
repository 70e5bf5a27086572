// The browser writes all times, so that a page does not change merely because time has passed.

const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];

function span(seconds, parts) {
  let rest = Math.max(0, Math.round(seconds));
  const first = UNITS.findIndex(([, size]) => rest >= size);
  if (first < 0) return "0s";
  const words = UNITS.slice(first, first + parts).map(([unit, size]) => {
    const count = Math.floor(rest / size);
    rest -= count * size;
    return count + unit;
  });
  return words.join(" ");
}

// A <time> says how long ago it was, or with `data-until`, how long it has lasted.
export function writeTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const { until } = time.dataset;
    const seconds = ((until ? Date.parse(until) : Date.now()) - Date.parse(time.dateTime)) / 1000;
    const text = until === undefined ? `${span(seconds, 1)} ago` : span(seconds, 2);
    if (time.textContent !== text) time.textContent = text;
  }
}
