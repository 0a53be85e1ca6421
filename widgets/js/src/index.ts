export { default } from "./widget";
export { mountPage } from "./page";
