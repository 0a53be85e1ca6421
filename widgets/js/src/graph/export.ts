// A drawing as an SVG file that looks the same with no style sheet.

import { svg } from "../base/dom";

const PAINT = ["fill", "stroke", "stroke-width", "stroke-dasharray", "opacity"];
const TYPE = ["font-family", "font-size", "font-weight", "text-anchor", "text-decoration-line"];
const KEPT = /^(x|y|rx|d|width|height|transform|viewBox|id|ref[XY]|marker\w+|orient)$/;

/** Many viewers know only rgb(). A canvas converts any colour to it. */
function plainColors(): (color: string) => string {
  const context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  return (color) => {
    if (!context || !/^(color|okl)/.test(color)) return color;
    context.clearRect(0, 0, 1, 1);
    context.fillStyle = color;
    context.fillRect(0, 0, 1, 1);
    return `rgb(${context.getImageData(0, 0, 1, 1).data.slice(0, 3).join()})`;
  };
}

export function standalone(drawing: SVGSVGElement, background: string): string {
  const [copy, plain] = [drawing.cloneNode(true) as SVGSVGElement, plainColors()];
  const originals = [drawing, ...drawing.querySelectorAll("*")];
  [copy, ...copy.querySelectorAll("*")].forEach((element, index) => {
    for (const name of element.getAttributeNames()) if (!KEPT.test(name)) element.removeAttribute(name);
    if (!["rect", "path", "text"].includes(element.tagName)) return;
    const style = getComputedStyle(originals[index]);
    for (const name of element.tagName === "text" ? [...PAINT, ...TYPE] : PAINT) {
      element.setAttribute(name, plain(style.getPropertyValue(name)));
    }
    if (originals[index].matches(".edge")) element.setAttribute("marker-end", "url(#arrow)");
  });
  const { x, y, width, height } = drawing.viewBox.baseVal;
  copy.prepend(svg("rect", { x, y, width, height, fill: plain(background) }));
  copy.setAttribute("width", String(width));
  copy.setAttribute("height", String(height));
  return new XMLSerializer().serializeToString(copy);
}
