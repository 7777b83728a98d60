/** The docs' install lines. They come from package.json: its `version`, and its `repository`, the one setting for the address. */

export interface Published {
  version: string;
  /** The GitHub repository, as OWNER/NAME. With none, nothing is published yet, and the lines install from a checkout. */
  repository?: string;
}

export interface PackageManifest {
  version: string;
  repository?: string | { url: string };
}

export function publishedBy({ version, repository: setting }: PackageManifest): Published {
  if (setting === undefined) return { version };
  const address = typeof setting === "string" ? setting : setting.url;
  const repository = /^(?:github:|(?:git\+)?https:\/\/github\.com\/)?([\w-]+\/[\w.-]+?)(?:\.git)?$/.exec(address)?.[1];
  if (!repository) throw new Error(`package.json: set repository to github:OWNER/NAME, and not ${address}`);
  return { version, repository };
}

/** As the release workflow names it: a registry takes no capitals. */
const registryOf = (repository: string): string => `ghcr.io/${repository.replace(/\/.*/, "").toLowerCase()}`;

const fenced = (language: string, ...lines: string[]): string => ["```" + language, ...lines, "```"].join("\n");

function readme({ version, repository }: Published): string {
  const [intro, command, plugin, chart] = repository
    ? [
        "The command and the Helm plugin need Node 20.19 or later.",
        `crdlift@${version}`,
        '"$(npm root -g)/crdlift/plugin"',
        `oci://${registryOf(repository)}/charts/gpu-plugin-operator --version ${version}`,
      ]
    : [
        "**Nothing is published yet**: no npm package, chart, plugin archive or image. Install from this checkout, after `npm ci`.",
        ".",
        "./plugin",
        "./chart",
      ];
  const lines = fenced(
    "sh",
    "# The crdlift command",
    `npm install --global ${command}`,
    "# The Helm plugin, helm crdlift",
    `helm plugin install ${plugin}`,
    "# The example operator, a chart that uses crdlift",
    `helm install gpu ${chart} --namespace gpu --create-namespace --wait`,
  );
  return `${intro}\n\n${lines}`;
}

function dependency({ version, repository }: Published): string {
  const source = repository ? `oci://${registryOf(repository)}/charts` : "file://../crdlift/hooks/chart";
  const yaml = fenced(
    "yaml",
    "# Chart.yaml",
    "dependencies:",
    "  - name: crdlift",
    `    version: ${version}`,
    `    repository: ${source}`,
  );
  if (repository) return yaml;
  return `Nothing is published yet, so run \`npm ci\` in a checkout of crdlift, and give the path to it from your chart's folder.\n\n${yaml}`;
}

/** Unpacked by hand: Helm 3 installs no archive from a file, or from a server that calls it application/octet-stream. */
function pluginArchive({ version, repository }: Published): string {
  const archive = `helm-crdlift-${version}.tgz`;
  const unpack = repository
    ? `curl -fsSL https://github.com/${repository}/releases/download/v${version}/${archive} | tar -xz -C "$plugin"`
    : `tar -xzf release/plugin/${archive} -C "$plugin"`;
  const lines = fenced("sh", 'plugin="$(helm env HELM_PLUGINS)/crdlift" && mkdir -p "$plugin"', unpack);
  return repository
    ? lines
    : `Nothing is published yet, so build it first, with \`scripts/release\` in a checkout.\n\n${lines}`;
}

function image({ version, repository }: Published): string {
  if (repository) return `The image is \`${registryOf(repository)}/crdlift:${version}\`.`;
  const name = `registry.example.com/crdlift:${version}`;
  const build = fenced("sh", `docker build --tag ${name} .`, `docker push ${name}`);
  return `No image is published yet, so build it in a checkout, and push it to a registry of your own.\n\n${build}`;
}

const BLOCKS: Record<string, (published: Published) => string> = { readme, dependency, pluginArchive, image };

/** Rewrites what stands between each `<!-- install: NAME -->` and its `<!-- /install -->`. */
export function withInstallLines(page: string, published: Published): string {
  return page.replace(
    /(<!-- install: (\w+) -->\n)[^]*?(<!-- \/install -->)/g,
    (_, open: string, name: string, close: string) => {
      const block = BLOCKS[name];
      if (!block) throw new Error(`no install lines are named ${name}`);
      return `${open}${block(published)}\n${close}`;
    },
  );
}
