// Vitest 5 on: skips each test that does not hold the wanted benchmark.

import { beforeEach } from "vitest";
import { isListing, wanted } from "./turns.mjs";

beforeEach(({ task, skip }) => {
  if (!isListing && wanted()?.address.task !== task.id) skip();
});
