// Line icons, each one path on a grid of 16.
import { h } from "./h.js";

const paths = {
  alerts: "M4 11V7a4 4 0 0 1 8 0v4l1.5 1.5h-11zM6.5 14.5h3",
  approvals: "M8 1.5l5.5 2v4c0 3.5-2.5 6-5.5 7-3-1-5.5-3.5-5.5-7v-4zM5.5 8l2 2 3-3.5",
  audit: "M3.5 1.5h9v13h-9zM6 5h4M6 8h4M6 11h2",
  chat: "M2 2.5h12V11H7l-3 3v-3H2z",
  deliveries: "M14.5 1.5l-13 5 5.5 2.5 2.5 5.5zM7 9l3-3",
  file: "M3.5 1.5h5.5l3.5 3.5v9.5h-9zM9 1.5V5h3.5",
  folder: "M1.5 3h4.5l1.5 2h7v8h-13z",
  grants: "M1.5 8.5l3 3 6-7M8.5 11l.5.5 5.5-7",
  jobs: "M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM8 4.5V8l2.5 1.5",
  keys: "M5 8a3 3 0 1 0 0 6 3 3 0 0 0 0-6zM7.2 8.8L14 2M11.5 4.5l2 2",
  lanes: "M2 4h12M2 8h7M2 12h10",
  lessons: "M8 4C6.5 2.7 4 2.5 1.5 3v9.5c2.5-.5 5-.3 6.5 1 1.5-1.3 4-1.5 6.5-1V3c-2.5-.5-5-.3-6.5 1zM8 4v9.5",
  menu: "M2 4h12M2 8h12M2 12h12",
  trees: "M2 2h5v3H2zM4.5 5v7.5H9M4.5 7.5H9M9 6h5v3H9zM9 11h5v3H9z",
  usage: "M3 14V9M8 14V2M13 14V6",
  users: "M8 2a3 3 0 1 0 0 6 3 3 0 0 0 0-6zM2.5 14.5c0-5.5 11-5.5 11 0",
};

/** @typedef {keyof typeof paths} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: paths[name] }));
