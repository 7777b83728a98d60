import { test } from "@jest/globals";

/** `npm run test:full` adds the cases that take minutes each, which CI has no time for. */
export const isFull = Boolean(process.env.CRDLIFT_FULL);

/** A test that only `npm run test:full` runs. */
export const slowTest = isFull ? test : test.skip;
