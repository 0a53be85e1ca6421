import type { Feature } from "../feature";

export const debugging: Feature = { sections: [], parts: () => ({}), styles: "" };
