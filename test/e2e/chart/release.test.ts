import { createHash } from "node:crypto";
import { once } from "node:events";
import { cpSync, existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { withInstallLines } from "../../../scripts/src/install-lines.js";
import { runHelm } from "../../../scripts/src/lab/helm.js";
import { isFull } from "../../support/full.js";
import { scratchFolder, Widgets, writeChart } from "../../support/helm-charts.js";
import { HelmRelease, HELMS, render } from "../../support/helm.js";
import { repositoryRoot, run, toolPath, useLab } from "../../support/lab.js";

const read = (path: string) => readFileSync(join(repositoryRoot, path), "utf8");
const { version } = JSON.parse(read("package.json"));
const DIGEST = `sha256:${createHash("sha256").digest("hex")}`;
const upstream = (widgets: Widgets) =>
  writeChart({
    crdlift: false,
    files: { "templates/crd.yaml": `# {{ 1 }}\n${JSON.stringify(widgets.crd(["size"]))}` },
  });

(isFull ? describe : describe.skip)("outside the checkout", () => {
  const lab = useLab();
  const out = join(scratchFolder(), "release");
  const server = createServer(({ url = "" }, response) =>
    existsSync(join(out, url))
      ? response.writeHead(200, { "content-type": "application/gzip" }).end(readFileSync(join(out, url)))
      : response.writeHead(404).end(),
  );
  const address = () => `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  beforeAll(async () => {
    await run(join(repositoryRoot, "scripts/release"), [
      "--out",
      out,
      "--repository=example/crdlift",
      `--tag=v${version}`,
      `--node-digest=${DIGEST}`,
    ]);
    await runHelm("helm3", lab, ["repo", "index", join(out, "charts")]);
    await once(server.listen(0, "127.0.0.1"), "listening");
  });
  afterAll(() => server.close().closeAllConnections());

  test("the release has checksums, an SBOM of the bundled libraries, and charts that pin their image", async () => {
    const downloads = scratchFolder();
    for (const folder of ["charts", "plugin", "sbom"]) cpSync(join(out, folder), downloads, { recursive: true });
    const { stdout } = await run("sha256sum", ["--check", join(out, "SHA256SUMS")], { cwd: downloads });
    expect(stdout.match(/: OK/g)).toHaveLength(4);
    const { components } = JSON.parse(readFileSync(join(downloads, `crdlift-${version}.cdx.json`), "utf8"));
    expect(components.map(({ name }) => name)).toContain("commander");
    const objects = await render(join(downloads, `gpu-plugin-operator-${version}.tgz`));
    expect(objects.find(({ kind }) => kind === "Job").spec.template.spec.containers[0].image).toContain(`@${DIGEST}`);
  });

  test("a chart depends on the library from a repository, and the example installs from it", async () => {
    const [release, widgets] = [new HelmRelease(lab, "helm3", "library"), new Widgets("library")];
    const repository = `${address()}/charts`;
    const files = {
      "Chart.yaml": {
        apiVersion: "v2",
        name: "mine",
        version: "1.0.0",
        dependencies: [{ name: "crdlift", version, repository }],
      },
      "templates/crdlift.yaml": '{{ include "crdlift.hooks" . }}',
      "crdlift/crds/widgets.yaml": widgets.crd(["size"]),
    };
    const chart = writeChart({ crdlift: false, files });
    await release.helm(["dependency", "update", chart]);
    await release.install(chart);
    expect(await lab.servedVersions(widgets.name)).toEqual(["v1"]);
    await new HelmRelease(lab, "helm4", "example").install("gpu-plugin-operator", `--repo=${repository}`);
    expect((await lab.get("gpupolicies")).items).toHaveLength(1);
  });

  test.each(HELMS)("%s installs the plugin from its archive, and a chart with it", async (helm) => {
    const [widgets, env] = [new Widgets(helm), { HELM_DATA_HOME: scratchFolder() }];
    const unsigned = helm === "helm4" ? ["--verify=false"] : [];
    await runHelm(helm, lab, ["plugin", "install", `${address()}/plugin/helm-crdlift-${version}.tgz`, ...unsigned], {
      env,
    });
    await runHelm(helm, lab, ["crdlift", "upgrade", "--install", helm, upstream(widgets)], { env });
    expect((await lab.get("crd", widgets.name)).metadata.annotations).toHaveProperty(["crdlift.dev/record"]);
  });

  test.each(HELMS)("%s runs the plugin that was unpacked as the manual says", async (helm) => {
    const page = withInstallLines(read("docs/deploying/helm-plugin.md"), { version });
    const [, lines] = /<!-- install: pluginArchive -->[^]*?```sh\n([^]*?)```/.exec(page)!;
    const env = { HELM_DATA_HOME: scratchFolder(), PATH: `${dirname(await toolPath(helm))}:${process.env.PATH}` };
    await run("sh", ["-ec", lines], { cwd: dirname(out), env });
    const widgets = new Widgets(`unpacked-${helm}`);
    await runHelm(helm, lab, ["crdlift", "upgrade", "--install", `unpacked-${helm}`, upstream(widgets)], { env });
    expect(await lab.servedVersions(widgets.name)).toEqual(["v1"]);
  });

  test("the npm package names its repository, and adopts a chart", async () => {
    const cwd = scratchFolder();
    await run("npm", ["install", "--offline", "--no-audit", "--prefix", cwd, join(out, `npm/crdlift-${version}.tgz`)]);
    expect(JSON.parse(readFileSync(join(cwd, "node_modules/crdlift/package.json"), "utf8")).repository.url).toContain(
      "example/crdlift",
    );
    expect(readFileSync(join(cwd, "node_modules/crdlift/README.md"), "utf8")).toContain(
      "oci://ghcr.io/example/charts/",
    );
    const env = { HELM_BIN: await toolPath("helm3") };
    const { stdout } = await run(
      "node_modules/.bin/crdlift",
      ["adopt", "gpu-plugin-operator", `--repo=${address()}/charts`, `--version=${version}`, "--out=out"],
      { cwd, env: { ...env, HELM_CACHE_HOME: cwd } },
    );
    expect(stdout).toContain("2 of 2 CRDs");
  });

  test("the image's files serve as Argo CD's plugin", async () => {
    const root = scratchFolder();
    for (const [, from, to] of read("Dockerfile").matchAll(/^COPY --from=build \/src\/(\S+) (\S+)$/gm)) {
      cpSync(join(repositoryRoot, from), join(root, to), { recursive: true });
    }
    const env = { HELM_BIN: await toolPath("helm3"), ARGOCD_APP_NAME: "team_demo", ARGOCD_APP_NAMESPACE: "apps" };
    const { stdout } = await run(join(root, "opt/crdlift/crdlift.mjs"), ["argocd-generate"], {
      cwd: upstream(new Widgets("image")),
      env,
    });
    expect(stdout).toContain('name: "demo-crdlift-pre"');
    expect(stdout).not.toMatch(/^(?:kind: |\{.*"kind":")CustomResourceDefinition/m);
  });
});
