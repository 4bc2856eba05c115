export { default } from "./url.js";
