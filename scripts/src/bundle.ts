import { chmod, mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { brotliCompress } from "node:zlib";
import type { Ajv } from "ajv";
import standalone from "ajv/dist/standalone/index.js";
import { build, type BuildOptions, type Plugin } from "esbuild";

const root = join(import.meta.dirname, "../..");

/** What no pod runs, by the file that leads to it. It has its ServiceAccount, and is given files, never a chart. */
const NOT_IN_A_POD: [RegExp, string][] = [
  [
    /cluster[/\\]kubeconfig\.ts$/,
    `export function fromKubeconfig() { throw new Error("this build only runs inside a pod"); }`,
  ],
  [/load[/\\]open-chart\.ts$/, "export function openChart() {}"],
  [/helm[/\\]chart-contents\.ts$/, "export function chartReader() {}"],
  [/authoring[/\\]ready-made\.ts$/, "export const withReadyMade = (report) => report;"],
];

const forPod: Plugin = {
  name: "for-pod",
  setup(bundler) {
    for (const [filter, contents] of NOT_IN_A_POD) bundler.onLoad({ filter }, () => ({ contents }));
    // A pod only writes YAML with this library, whose parser the bundler would otherwise keep parts of.
    bundler.onResolve({ filter: /^\.\/parse\// }, ({ path, resolveDir }) =>
      /yaml[/\\]browser/.test(resolveDir) ? { path: join(resolveDir, path), sideEffects: false } : undefined,
    );
  },
};

/** Only credentials are taken from the Kubernetes client. The rest of it would be half the bundle, and slow every start. */
const withoutGeneratedClient: Plugin = {
  name: "without-generated-client",
  setup(bundler) {
    bundler.onResolve({ filter: /^(\.\/gen\/index\.js|node-fetch)$/ }, ({ path, importer }) =>
      /client-node[/\\]dist[/\\]config\.js$/.test(importer) ? { path, namespace: "unused" } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "unused" }, () => ({
      contents: "export let Headers, createConfiguration, ServerConfiguration;",
    }));
  },
};

/** A file of validators becomes the code that ajv makes of them, so that no run loads ajv or waits for it to compile. */
const compiledValidators: Plugin = {
  name: "compiled-validators",
  setup(bundler) {
    bundler.onLoad({ filter: /src[/\\]\w+[/\\]\w+-validators\.ts$/ }, async ({ path }) => {
      const { ajv, ...validators } = (await import(pathToFileURL(path).href)) as { ajv: Ajv };
      const ids = Object.fromEntries(Object.keys(validators).map((name) => [name, name]));
      return { contents: withoutUnread(standalone.default(ajv, ids), ajv), resolveDir: root };
    });
  },
};

/** Much of a validator's code describes its errors, in more detail than crdlift reads. */
function withoutUnread(code: string, { opts }: Ajv): string {
  // One with no messages is only asked for a yes or a no.
  if (opts.messages === false) return code.replaceAll(/\{instancePath[^,]*,schemaPath:.*?,params:\{.*?\}\}/g, "{}");
  // An error's place in the schema only tells whether that is under a `oneOf`, and a wrong type is told in our own words.
  return code
    .replaceAll(/schemaPath:"(?![^"]*oneOf\/)[^"]*"/g, 'schemaPath:""')
    .replaceAll(/params:\{type: ?"\w+"\}(,message:"must be \w+")?/g, "params:{}");
}

async function bundle(entry: string, options: BuildOptions): Promise<Uint8Array> {
  const { version } = JSON.parse(await readFile(join(root, "package.json"), "utf8")) as { version: string };
  const { outputFiles } = await build({
    entryPoints: [join(root, entry)],
    bundle: true,
    platform: "node",
    target: "node20",
    format: "esm",
    // Bundled CommonJS libraries still call require() for Node's own modules.
    banner: { js: `import{createRequire as __requireFrom}from"node:module";const require=__requireFrom("/");` },
    define: { CRDLIFT_VERSION: JSON.stringify(version) },
    logLevel: "warning",
    // The same code as yaml's Node build, but as ES modules, of which the bundler can drop the unused.
    alias: { yaml: join(root, "node_modules/yaml/browser/index.js") },
    ...options,
    plugins: [compiledValidators, ...(options.plugins ?? [])],
    write: false,
  });
  return Buffer.concat(outputFiles.map(({ contents }) => contents));
}

async function replaceFile(path: string, contents: Uint8Array, mode: number): Promise<void> {
  const target = join(root, path);
  const draft = `${target}.${process.pid}`;
  await mkdir(dirname(target), { recursive: true });
  await writeFile(draft, contents);
  await chmod(draft, mode);
  await rename(draft, target);
}

async function bundleForPod(entry: string, path: string): Promise<void> {
  const code = await bundle(entry, { minify: true, plugins: [forPod] });
  await replaceFile(path, await promisify(brotliCompress)(code), 0o644);
}

await Promise.all([
  bundle("hooks/src/main.ts", { minifyWhitespace: true, plugins: [withoutGeneratedClient] }).then((code) =>
    replaceFile("dist/crdlift.js", code, 0o755),
  ),
  bundleForPod("hooks/src/pod.ts", "hooks/chart/files/crdlift.js.br"),
  bundleForPod("operator/src/main.ts", "chart/files/operator.js.br"),
]);
