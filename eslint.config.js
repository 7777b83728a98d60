import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import tseslint from "typescript-eslint";
import { noCycles } from "./scripts/eslint/no-cycles.js";

const sources = ["hooks/src/**/*.ts", "operator/src/**/*.ts", "scripts/src/**/*.ts"];
const pureFolders = ["model", "schema", "migration", "plan"].map((folder) => `hooks/src/${folder}/**/*.ts`);
const impure = [
  { regex: "^node:(?!crypto$|util$)", message: "This folder is pure: it does no I/O." },
  { regex: "^@kubernetes/", message: "Only cluster/ talks to the API server." },
  {
    regex: "/(load|adopt|cluster|run|doctor|report|cli|plugin|status|job|helm|inject)/",
    message: "This folder is pure.",
  },
];

/** The example operator is there to be copied, with the three folders that it shares with crdlift. */
const sharedImportsOnly = (files, regex) => ({
  files,
  rules: {
    "no-restricted-imports": [
      "error",
      { patterns: [{ regex, message: "The example operator may depend only on cluster/, model/ and workloads/." }] },
    ],
  },
});

export default defineConfig(
  { ignores: ["dist", "coverage", "test/fixtures"] },
  js.configs.recommended,
  tseslint.configs.recommended,
  { rules: { "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }] } },
  {
    files: sources,
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    plugins: { local: { rules: { "no-cycles": noCycles } } },
    rules: {
      "local/no-cycles": "error",
      "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }],
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/switch-exhaustiveness-check": ["error", { considerDefaultExhaustiveForUnions: true }],
    },
  },
  {
    files: pureFolders,
    rules: {
      "no-restricted-globals": ["error", "process", "fetch", "console", "setTimeout"],
      "no-restricted-imports": ["error", { patterns: impure }],
    },
  },
  {
    files: ["hooks/src/model/**/*.ts"],
    rules: {
      "no-restricted-imports": [
        "error",
        { patterns: [...impure, { regex: "^\\.\\./", message: "model/ imports nothing above it." }] },
      ],
    },
  },
  sharedImportsOnly(["operator/src/**/*.ts"], "^\\.\\./(?!\\.\\./hooks/src/(cluster|model|workloads)/[^.]+\\.js$)"),
  sharedImportsOnly(["hooks/src/workloads/**/*.ts"], "^\\.\\./(?!(cluster|model)/)"),
  {
    files: ["hooks/src/run/**/*.ts"],
    rules: {
      "@typescript-eslint/no-restricted-imports": [
        "error",
        {
          patterns: [
            {
              regex: "/plan/(?!planner\\.js$)",
              allowTypeImports: true,
              message: "run/ decides nothing: it takes only types, and the entry points in plan/planner.ts.",
            },
          ],
        },
      ],
    },
  },
);
