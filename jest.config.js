import process from "node:process";

/** The end-to-end tests in `npm test`. */
const QUICK = ["chart/upgrade"];

/** With these, CI would take too long. It runs every other file in test/e2e, so a new one needs no entry. */
const FULL_RUN_ONLY = [
  "chart/adoption",
  "chart/chart-testing",
  "chart/corpus",
  "chart/demo",
  "chart/gpu-nodes",
  "chart/install",
  "chart/lab",
  "chart/sharing",
  "offline/charts",
  "server/corpus",
  "server/differential",
  "server/interrupted",
];

const e2eFiles = (names) => names.map((name) => `<rootDir>/test/e2e/${name}.test.ts`);

/** Which files in test/e2e a run has. One that is given paths can pick from all of them. */
function e2eSelection() {
  if (process.env.CRDLIFT_FULL || process.argv.slice(2).some((arg) => /^(?!-).*\//.test(arg))) return {};
  if (process.env.CRDLIFT_E2E) return { testPathIgnorePatterns: e2eFiles([...QUICK, ...FULL_RUN_ONLY]) };
  return { testMatch: e2eFiles(QUICK) };
}

const project = (name, more) => ({
  displayName: name,
  roots: [`<rootDir>/test/${name}`],
  testMatch: ["**/*.test.ts"],
  extensionsToTreatAsEsm: [".ts"],
  moduleNameMapper: { "^(\\.{1,2}/.*)\\.js$": "$1" },
  transform: {
    "\\.ts$": ["@swc/jest", { jsc: { target: "es2023", experimental: { keepImportAttributes: true } } }],
  },
  testEnvironment: "<rootDir>/test/support/jest/environment.js",
  setupFiles: ["<rootDir>/test/support/jest/setup.js", "<rootDir>/test/support/jest/show-values.ts"],
  ...more,
});

export default {
  projects: [
    project("unit"),
    project("api", {
      globalSetup: "<rootDir>/test/support/jest/start-server.js",
      globalTeardown: "<rootDir>/test/support/jest/stop-server.js",
      globals: { SHARES_SERVER: true },
    }),
    project("e2e", e2eSelection()),
  ],
  // Tests spend much of their time waiting, and each lab can keep a core busy.
  maxWorkers: 3,
  testTimeout: 600_000,
};
