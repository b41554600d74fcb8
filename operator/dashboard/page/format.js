// Amounts and names as they are read.

const DECIMALS = [0, 1, 2, 3].map((digits) => new Intl.NumberFormat("en", {maximumFractionDigits: digits}));
const SIGNIFICANT = new Intl.NumberFormat("en", {maximumSignificantDigits: 3});

/** @param {number} value */
export const number = (value, digits = 2) => DECIMALS[digits].format(value);
/** @type {(value: number, digits: number) => string} Never zero for want of digits. */
export const amount = (value, digits) => value < 1 ? SIGNIFICANT.format(value) : number(value, digits);
/** @param {number} part */
export const percent = (part) => `${SIGNIFICANT.format(part * 100)}%`;
/** @param {number} mib */
export const memory = (mib) => mib >= 1 << 20 ? `${number(mib / (1 << 20), 1)} TiB`
                             : mib >= 1024 ? `${number(mib / 1024, 1)} GiB` : `${mib} MiB`;
/** @param {number} seconds */
export const span = (seconds) => seconds < 120 ? `${Math.floor(seconds)} s`
                               : seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
/** @type {<T>(items: T[], amountOf: (item: T) => number) => number} */
export const sum = (items, amountOf) => items.reduce((total, item) => total + amountOf(item), 0);
/** @param {string} path */
export const lastPart = (path) => path.slice(path.lastIndexOf("/") + 1);
/** @param {unknown} error */
export const messageOf = (error) => error instanceof Error ? error.message : String(error);
export const natural = new Intl.Collator("en", {numeric: true}).compare;

/**
 * Leaves out the words that all the names begin or end with, so that what tells them apart gets the room.
 * @param {string[]} names At least two.
 * @returns {{pattern: string, shorten: (name: string) => string}}
 */
export function abbreviate(names) {
  let start = names[0].replace(/[^-.]*$/, "");
  while (!names.every((name) => name.startsWith(start))) start = start.replace(/[^-.]*[-.]$/, "");
  let end = names[0].slice(start.length).replace(/^[^-.]*/, "");
  while (!names.every((name) => name.slice(start.length).endsWith(end))) end = end.replace(/^[-.][^-.]*/, "");
  if (names.every((name) => name.length <= 12)) start = end = "";
  return {
    pattern: start || end ? `${start}…${end}` : "",
    shorten: (name) => name.slice(start.length, name.length - end.length) || name,
  };
}
