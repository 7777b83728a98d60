import process from "node:process";

/** The end-to-end tests in `npm test`. */
const QUICK = ["chart/upgrade"];

/** The slowest files in test/api, which `npm run test:e2e` runs in place of `npm test`. */
const LATER = [
  "admission",
  "bridge",
  "guesses",
  "headway",
  "histories",
  "histories-drawn",
  "storage",
  "version-users",
  "webhooks",
];

/** With these, CI would take too long. It runs every other file in test/e2e, so a new one needs no entry. */
const FULL_RUN_ONLY = [
  "argocd/fences",
  "chart/adoption",
  "chart/chart-testing",
  "chart/corpus",
  "chart/demo",
  "chart/gpu-nodes",
  "chart/guesses",
  "chart/install",
  "chart/lab",
  "chart/plugin",
  "chart/sharing",
  "chart/templated",
  "doctor/tries",
  "offline/charts",
  "operators/rollback",
  "server/corpus",
  "server/differential",
  "server/faults",
  "server/interrupted",
  "server/released",
  "server/status",
];

const files = (folder, names) => names.map((name) => `<rootDir>/test/${folder}/${name}.test.ts`);

/** Which files in test/api and test/e2e a run has. One that is given paths can pick from all of them. */
function selection() {
  if (process.env.CRDLIFT_FULL || process.argv.slice(2).some((arg) => /^(?!-).*\//.test(arg))) return {};
  const [later, quick] = [files("api", LATER), files("e2e", QUICK)];
  return process.env.CRDLIFT_E2E
    ? { api: { testMatch: later }, e2e: { testPathIgnorePatterns: [...quick, ...files("e2e", FULL_RUN_ONLY)] } }
    : { api: { testPathIgnorePatterns: later }, e2e: { testMatch: quick } };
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
      ...selection().api,
    }),
    project("e2e", selection().e2e),
  ],
  // Tests spend much of their time waiting, and each lab can keep a core busy.
  maxWorkers: 3,
  testTimeout: 600_000,
};
