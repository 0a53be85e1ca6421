import type { Feature } from "../feature";

export const timing: Feature = { sections: [], parts: () => ({}), styles: "" };
