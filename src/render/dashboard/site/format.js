// Numbers and dates in words.

const DAY = 86400;

/** @type {Record<Unit, [number, string][]>} */
const MULTIPLES = {
  s: [
    [1, "s"],
    [1e-3, "ms"],
    [1e-6, "µs"],
    [1e-9, "ns"],
  ],
  B: [
    [2 ** 30, "GiB"],
    [2 ** 20, "MiB"],
    [2 ** 10, "KiB"],
    [1, "B"],
  ],
  "1/s": [
    [1e9, "G/s"],
    [1e6, "M/s"],
    [1e3, "k/s"],
    [1, "/s"],
  ],
  "B/s": [
    [1e12, "TB/s"],
    [1e9, "GB/s"],
    [1e6, "MB/s"],
    [1e3, "kB/s"],
    [1, "B/s"],
  ],
  "FLOP/s": [
    [1e12, "TFLOP/s"],
    [1e9, "GFLOP/s"],
    [1e6, "MFLOP/s"],
    [1, "FLOP/s"],
  ],
  ratio: [[1, ""]],
  count: [
    [1e9, "G"],
    [1e6, "M"],
    [1, ""],
  ],
};

/** The multiple of a unit that suits a value. @param {number} value @param {Unit} unit */
function multiple(value, unit) {
  const multiples = MULTIPLES[unit];
  return multiples.find(([factor]) => (Math.abs(value) || 1) >= factor) ?? multiples[multiples.length - 1];
}

/** @param {number | null} value @param {Unit} unit */
function amount(value, unit) {
  if (value === null) return "–";
  const [factor, symbol] = multiple(value, unit);
  return `${Number((value / factor).toPrecision(4))}\u00a0${symbol}`.trim();
}

/** @param {number | null} pct */
function percent(pct) {
  if (pct === null) return "–";
  const size = Math.abs(pct);
  return size > 1e6 ? "over 10,000×" : `${size.toFixed(size < 100 ? 1 : 0)}%`;
}

/** In words, since up is worse for a time and better for a rate. @param {number} pct */
function worsening(pct) {
  return Math.abs(pct) < 0.05 ? "no change" : `${percent(pct)} ${pct > 0 ? "worse" : "better"}`;
}

/** @param {number} time */
function date(time) {
  return new Date(time * 1000).toISOString().slice(0, 10);
}

/** @param {number} time */
function dateAndTime(time) {
  return `${date(time)} ${new Date(time * 1000).toISOString().slice(11, 16)} UTC`;
}

/** @param {number} number @param {string} noun */
function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** Puts 8 before 16. */
const naturally = new Intl.Collator("en", { numeric: true }).compare;
