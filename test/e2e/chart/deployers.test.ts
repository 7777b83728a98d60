import { writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { afterEach, describe, expect, test } from "@jest/globals";
import { stringify } from "yaml";
import { runHelm } from "../../../scripts/src/lab/helm.js";
import { withFluxKubeconfig } from "../../support/flux.js";
import { isFull } from "../../support/full.js";
import { earlierChart, operatorChart, scratchFolder } from "../../support/helm-charts.js";
import { run, toolPath, useLab } from "../../support/lab.js";
import { applyStages, injected } from "../../support/stages.js";

type Deploy = (chart: string, values: object) => Promise<unknown>;
const POLICIES = "gpupolicies.gpu.crdlift.dev";

(isFull ? describe : describe.skip)("the example chart replaces its earlier release, and is upgraded again, by", () => {
  const lab = useLab();
  afterEach(() => lab.kubectl(["delete", "crd", POLICIES, "gpunodepools.gpu.crdlift.dev", "--ignore-not-found"]));

  async function runIn(cwd: string, program: string, args: string[], env = {}) {
    const PATH = [dirname(await toolPath("helm3")), process.env.PATH].join(delimiter);
    return run(program, args, {
      cwd,
      env: { PATH, HOME: cwd, KUBECONFIG: lab.kubeconfig, KUBECACHEDIR: scratchFolder(), ...env },
    });
  }

  async function expectUpgrades(namespace: string, deploy: Deploy): Promise<void> {
    await lab.kubectl(["create", "namespace", namespace]);
    const policy = () => lab.get(POLICIES, `gpu.${namespace}`);
    await deploy(earlierChart, {});
    const { uid } = (await policy()).metadata;
    for (const migStrategy of ["single", "mixed"]) {
      await deploy(operatorChart, { crdlift: { settle: "1s" }, policy: { settings: { migStrategy } } });
      expect(await policy()).toMatchObject({ metadata: { uid }, spec: { settings: { migStrategy } } });
      expect((await lab.get("gpunodepools.gpu.crdlift.dev")).items).toHaveLength(1);
      expect((await lab.get("crd", POLICIES)).status.storedVersions).toEqual(["v1"]);
    }
    await lab.kubectl(["delete", "deployments", "--all", "-n", namespace]);
  }

  test("helmfile", () =>
    expectUpgrades("helmfile", async (chart, values) => {
      const cwd = scratchFolder();
      writeFileSync(
        join(cwd, "helmfile.yaml"),
        stringify({ releases: [{ name: "gpu", namespace: "helmfile", chart, values: [values] }] }),
      );
      await runIn(cwd, await toolPath("helmfile"), ["sync", "--skip-deps"], {
        HELMFILE_UPGRADE_NOTICE_DISABLED: "true",
      });
    }));

  test("OpenTofu's helm_release", async () => {
    const cwd = scratchFolder();
    const plugins = join(await toolPath("terraform-provider-helm"), "../../plugins");
    await expectUpgrades("tofu", async (chart, values) => {
      const main = {
        terraform: { required_providers: { helm: { source: "registry.terraform.io/hashicorp/helm" } } },
        provider: { helm: { kubernetes: { config_path: lab.kubeconfig } } },
        resource: { helm_release: { gpu: { name: "gpu", namespace: "tofu", chart, values: [stringify(values)] } } },
      };
      writeFileSync(join(cwd, "main.tf.json"), JSON.stringify(main));
      await runIn(cwd, await toolPath("tofu"), ["init", `-plugin-dir=${plugins}`]);
      await runIn(cwd, await toolPath("tofu"), ["apply", "-auto-approve"]);
    });
  });

  test("kustomize build --enable-helm", () =>
    expectUpgrades("kustomize", async (chart, values) => {
      const cwd = scratchFolder();
      await run("cp", ["-RL", chart, join(cwd, "chart")]);
      if (chart === earlierChart) writeFileSync(join(cwd, "chart/values.yaml"), "kustomize: needs this file");
      const helmCharts = [
        { name: "chart", releaseName: "gpu", namespace: "kustomize", kubeVersion: "1.34.0", valuesInline: values },
      ];
      writeFileSync(join(cwd, "kustomization.yaml"), stringify({ helmGlobals: { chartHome: "." }, helmCharts }));
      const { stdout: input } = await runIn(cwd, await toolPath("kustomize"), ["build", "--enable-helm"]);
      if (chart === earlierChart) {
        await lab.kubectl(["apply", "-f", join(chart, "crds")]);
        await lab.kubectl(["wait", "--for=condition=Established", `crd/${POLICIES}`]);
        return lab.kubectl(["apply", "-n", "kustomize", "-f", "-"], { input });
      }
      await applyStages(lab, await injected(input, "kustomize"), "kustomize");
    }));

  // Helm 4 that takes ownership, adds Flux's labels, and keeps no revision that a hook could read.
  test("a stand-in for Flux", async () => {
    const plugin = scratchFolder();
    const script = `#!/bin/sh\ncd "$(mktemp -d)" && cat >all.yaml && cp ${plugin}/kustomization.yaml . && exec ${await toolPath("kustomize")} build\n`;
    const pairs = { "helm.toolkit.fluxcd.io/name": "gpu", "helm.toolkit.fluxcd.io/namespace": "flux-system" };
    const runtimeConfig = { platformCommand: [{ command: join(plugin, "label") }] };
    writeFileSync(join(plugin, "label"), script, { mode: 0o755 });
    writeFileSync(join(plugin, "kustomization.yaml"), stringify({ resources: ["all.yaml"], labels: [{ pairs }] }));
    writeFileSync(
      join(plugin, "plugin.yaml"),
      stringify({
        apiVersion: "v1",
        type: "postrenderer/v1",
        name: "flux",
        version: "1.0.0",
        runtime: "subprocess",
        runtimeConfig,
      }),
    );
    await runHelm("helm4", lab, ["plugin", "install", plugin]);
    await withFluxKubeconfig(lab, (kubeconfig) =>
      expectUpgrades("flux", async (chart, values) => {
        if (chart === earlierChart) {
          await lab.kubectl(["apply", "--server-side", "--field-manager=helm-controller", "-f", join(chart, "crds")]);
          await lab.kubectl(["wait", "--for=condition=Established", `crd/${POLICIES}`]);
        }
        const flags = [
          "--install",
          "--skip-crds",
          "--take-ownership",
          "--force-conflicts",
          "--post-renderer=flux",
          "--set=crdlift.printLogs=false",
        ];
        await runHelm(
          "helm4",
          { dir: lab.dir, kubeconfig },
          ["upgrade", "gpu", chart, "-n", "flux", "-f", "-", ...flags],
          {
            input: stringify(values),
          },
        );
      }),
    );
    expect(
      (await lab.get("secrets", "-A", "-l", "owner=helm")).items.filter(
        ({ metadata }) => metadata.namespace === "flux",
      ),
    ).toEqual([]);
  });
});
