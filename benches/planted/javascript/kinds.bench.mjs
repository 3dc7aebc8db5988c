import { bench } from "vitest";
import * as kinds from "./kinds.mjs";

for (const [name, call] of Object.entries(kinds)) bench(name, /** @type {() => void} */ (call));
