// In vitest's main process: the project's functions as its workers have seen them, each with a digest of its own text.

import { createHash } from "node:crypto";
import { settings, takeList } from "./channel.mjs";

/**
 * @typedef {{ id: string, name: string, start: number, end: number }} Span
 * @typedef {{ file: string, source: string, spans: Map<string, Span> }} Script
 */

/**
 * Without what differs between two checkouts of one text, or means nothing.
 * @param {string} text
 */
const plain = (text) =>
  text
    .replaceAll(/^\s*(\/\/.*|\/\*[\s\S]*?\*\/)/gm, "")
    .replaceAll(/(["'`])[^"'`\n]*\/node_modules\//g, "$1")
    .replaceAll(settings.root, "")
    .replaceAll(settings.shown_as, "")
    .replaceAll(/\s+/g, " ");

/** @param {string} text */
const wordsOf = (text) => text.match(/[A-Za-z_$#][\w$]*/g) ?? [];

/** @param {Script} script */
function functionsOf({ file, source, spans }) {
  const sorted = [...spans.values()].sort((one, other) => one.start - other.start || other.end - one.end);
  const texts = sorted.map(({ start, end }, place) => {
    let [text, from] = ["", start];
    for (const inner of sorted.slice(place + 1)) {
      if (inner.start >= end) break;
      if (inner.start >= from) [text, from] = [`${text}${source.slice(from, inner.start)}<${inner.name}>`, inner.end];
    }
    return plain(text + source.slice(from, end));
  });
  // A module's own code is in a function that vite wraps round it, or is the script itself.
  const isModule = (/** @type {Span} */ { start, end }) =>
    start === 0 || source.startsWith("__vite_ssr_", source.indexOf("(", start) + 1) || end - start === source.length;
  const atTop = sorted.flatMap((span, place) =>
    isModule(span) ? wordsOf(texts[place]?.replaceAll(/<[\w$ ]*>|"[\w$]+"/g, "") ?? "") : [],
  );
  return sorted.map((span, place) => {
    const [name, text] = [span.name.replace(/^[gs]et /, ""), texts[place] ?? ""];
    return {
      id: span.id,
      file,
      name,
      digest: settings.watched.includes(file) ? createHash("sha256").update(text).digest("hex") : "",
      mentions: isModule(span) ? [] : [...new Set(wordsOf(text))],
      // One mention is its declaration.
      is_stored: !name || atTop.indexOf(name) !== atTop.lastIndexOf(name),
    };
  });
}

export function outline() {
  /** @type {Map<string, Script>} */
  const scripts = new Map();
  for (const { script, file, source, spans } of takeList()) {
    const known = scripts.get(script) ?? { file, source, spans: new Map() };
    for (const span of spans) known.spans.set(span.id, span);
    scripts.set(script, known);
  }
  return {
    files: [...scripts.values()].map(({ file }) => file),
    functions: [...scripts.values()].flatMap(functionsOf),
  };
}
