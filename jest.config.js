import process from "node:process";

/** With these, CI would pass its 25 minutes. `npm run test:full` has them, and so does a run that names its files. */
const FULL_RUN_ONLY = [
  "e2e/chart/adoption",
  "e2e/chart/chart-testing",
  "e2e/chart/corpus",
  "e2e/chart/demo",
  "e2e/chart/fleet",
  "e2e/chart/gpu-nodes",
  "e2e/chart/install",
  "e2e/chart/lab",
  "e2e/chart/sharing",
  "e2e/server/corpus",
  "e2e/server/differential",
  "api/interrupted",
  "e2e/offline/charts",
].map((file) => `<rootDir>/test/${file}.test.ts`);

export default {
  testPathIgnorePatterns:
    process.env.CRDLIFT_FULL || process.argv.some((arg) => /^(\.\/)?test\//.test(arg)) ? [] : FULL_RUN_ONLY,
  roots: ["<rootDir>/test"],
  testMatch: ["**/*.test.ts"],
  extensionsToTreatAsEsm: [".ts"],
  moduleNameMapper: { "^(\\.{1,2}/.*)\\.js$": "$1" },
  transform: {
    "\\.ts$": ["@swc/jest", { jsc: { target: "es2023", experimental: { keepImportAttributes: true } } }],
  },
  // Each file has a lab of its own, and each lab can keep a core busy.
  maxWorkers: 3,
  testTimeout: 600_000,
  setupFiles: ["<rootDir>/test/support/setup.ts"],
};
