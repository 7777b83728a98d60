export default {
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
