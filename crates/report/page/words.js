// Numbers, as the text views write them.

/** @import { Unit } from "./document.d.ts" */

/**
 * @param {number} value
 * @param {string[]} units
 */
function scaled(value, units) {
  let unit = 0;
  for (; value >= 999.95 && unit + 1 < units.length; unit++) value /= 1000;
  return (unit === 0 ? Math.round(value) : value.toFixed(1)) + units[unit];
}

/** @param {number} share Only none is 0%, and only all is 100%. More than all is a multiple. */
export function percent(share) {
  if (share > 1) return `${share.toFixed(1)}x`;
  if (share === 0 || share === 1) return `${share * 100}%`;
  if (share < 0.0005) return "<0.1%";
  return `${Math.min(share * 100, 99.9).toFixed(1)}%`;
}

/** @param {number} value */
export function exact(value) {
  return String(value).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} value
 * @param {Unit} unit
 */
export function amount(value, unit) {
  switch (unit) {
    case "bytes":
      return scaled(value, [" B", " kB", " MB", " GB", " TB", " PB", " EB"]);
    case "nanoseconds":
      return scaled(value, [" ns", " µs", " ms", " s"]);
    case "share":
      return percent(value);
    case "count":
      return value < 10000 ? String(value) : scaled(value, ["", "K", "M", "G", "T", "P", "E"]);
    default:
      return String(value);
  }
}

/**
 * Round values from 0 that do not pass `most`.
 * @param {number} most
 */
export function ticks(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 5) / 5));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => most / size <= 6) ?? power;
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, index) => index * step);
}
