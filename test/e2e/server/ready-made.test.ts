import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { parseAllDocuments } from "yaml";
import { useApiServer } from "../../support/api-server.js";
import { offline } from "../../support/authoring.js";
import { crdlift, exited } from "../../support/cli.js";
import { corpusDir } from "../../support/corpus.js";
import { scratchFolder } from "../../support/helm-charts.js";
import { repositoryRoot } from "../../support/lab.js";

const shipped = join(repositoryRoot, "examples/migrations");
const { CRDLIFT_STRIMZI: strimzi = "", CRDLIFT_TRAEFIK: traefik = "", CRDLIFT_KUEUE: kueue = "" } = process.env;
const gateway = join(corpusDir, "gateway-api");
const STRIMZI_CRDS = "install/cluster-operator";

// prettier-ignore
const UPGRADES = [
  { path: "strimzi", needs: "CRDLIFT_STRIMZI", folder: strimzi, tags: ["0.45.2", "1.0.0"], crds: STRIMZI_CRDS },
  { path: "traefik", needs: "CRDLIFT_TRAEFIK", folder: traefik, tags: ["v27.0.2", "v28.0.0"], crds: "traefik/crds" },
  { path: "kueue", needs: "CRDLIFT_KUEUE", folder: kueue, tags: ["v0.14.8", "v0.16.0"], crds: "config/components/crd/bases" },
  { path: "backendtlspolicy-v1alpha3.yaml", needs: "CRDLIFT_CORPUS", folder: gateway, tags: ["v1.0.0", "v1.1.0"], crds: "crds/gateway.networking.k8s.io_backendtlspolicies.yaml" },
  { path: "gatewayclass-supported-features.yaml", needs: "CRDLIFT_CORPUS", folder: gateway, tags: ["v1.1.0", "v1.2.1"], crds: "crds/gateway.networking.k8s.io_gatewayclasses.yaml" },
];

/** A row of the page names its changes, and the ends of their paths, in code. One that names no path is for them all. */
function isListed(migration: string, { code, path = "" }): boolean {
  const rows = readFileSync(join(shipped, "README.md"), "utf8").split("## What stays open")[1].split("\n");
  return rows.some((row) => {
    const [[name] = [], codes = [], ends = []] = row
      .split("|")
      .slice(1)
      .map((cell) => [...cell.matchAll(/`(.*?)`/g)].map(([, word]) => word));
    return (
      name === migration &&
      codes.includes(code) &&
      (path === "" || ends.length === 0 || ends.some((end) => path.endsWith(end)))
    );
  });
}

for (const { path, needs, folder, tags, crds } of UPGRADES) {
  const sides = tags.map((tag) => join(folder, tag, crds));
  (folder && existsSync(folder) ? test : test.skip)(
    `${path} passes, and leaves open only what its page lists (needs ${needs})`,
    async () => {
      const cases = `--cases=cases/${path.replace(/(\.yaml)?$/, ".yaml")}`;
      const tested = await offline(shipped, "test", ...sides, `--migrations=${path}`, cases);
      expect(tested).toMatchObject({ errors: [], code: 0 });
      // That field came after Kueue v0.14.8.
      expect(
        tested.reached.filter(({ objects, step }) => objects === 0 && !step.includes("clusterProfileRef")),
      ).toEqual([]);
      const { errors } = await offline(shipped, "diff", ...sides, `--migrations=${path}`);
      expect(errors.filter((finding) => !isListed(path, finding))).toEqual([]);
      expect((await offline(shipped, "diff", ...sides)).findings).toContainEqual(
        expect.objectContaining({ code: "migration-available", remedy: expect.stringContaining(join(shipped, path)) }),
      );
    },
  );
}

(strimzi ? describe : describe.skip)("Strimzi's published examples (needs CRDLIFT_STRIMZI)", () => {
  const lab = useApiServer();
  const [old, next] = ["0.45.2", "1.0.0"].map((tag) => join(strimzi, tag, STRIMZI_CRDS));

  test("each converts to what an API server with the v1 CRDs accepts, or is refused with advice", async () => {
    const dir = scratchFolder();
    cpSync(join(strimzi, "0.45.2/examples"), dir, { recursive: true });
    const { errors } = await offline(
      dir,
      "convert",
      ".",
      `--crds=${next}`,
      `--migrations=${join(shipped, "strimzi")}`,
      "--write",
    );
    expect(errors.filter(({ code }) => code !== "migration-refused")).toEqual([]);
    const objects = readdirSync(dir, { recursive: true })
      .filter((file) => file.endsWith(".yaml"))
      .flatMap((file) =>
        parseAllDocuments(readFileSync(join(dir, file), "utf8")).map((document) => ({ file, object: document.toJS() })),
      )
      .filter(({ object }) => object?.apiVersion?.startsWith("kafka.strimzi.io/"));
    const isRefused = ({ file }) => errors.some(({ object }) => object.startsWith(`${file}:`));
    const items = objects.filter((one) => !isRefused(one)).map(({ object }) => object);
    expect([objects.length, items.length]).toEqual([76, 42]);

    const crds = readdirSync(next).flatMap((file) =>
      file.includes("-Crd-") ? [`--filename=${join(next, file)}`] : [],
    );
    await lab.kubectl(["create", ...crds]);
    await lab.kubectl(["wait", "--for=condition=Established", "crd", "--all"]);
    const input = JSON.stringify({ apiVersion: "v1", kind: "List", items });
    const { stdout } = await lab.kubectl(["create", "--dry-run=server", "--validate=strict", "--filename=-"], {
      input,
    });
    expect(stdout.match(/created \(server dry run\)/g)).toHaveLength(items.length);
    await lab.kubectl(["delete", ...crds]);
  });

  test("a plan that would leave a connector's field behind names the migration, which then carries it over", async () => {
    const flags = (folder: string) => [
      `--crds=${join(folder, "047-Crd-kafkaconnector.yaml")}`,
      "--release=strimzi",
      "--settle=0s",
    ];
    exited(0, await crdlift(lab, ["upgrade", ...flags(old)]));
    await lab.apply({
      apiVersion: "kafka.strimzi.io/v1beta2",
      kind: "KafkaConnector",
      metadata: { name: "c" },
      spec: { pause: true },
    });
    expect((await crdlift(lab, ["plan", ...flags(next)])).found("migration-available")).toHaveLength(1);
    const upgraded = exited(
      0,
      await crdlift(lab, ["upgrade", ...flags(next), `--migrations=${join(shipped, "strimzi")}`]),
    );
    expect(upgraded.found("migration-available")).toEqual([]);
    expect((await lab.get("kafkaconnectors.v1.kafka.strimzi.io", "c")).spec.state).toBe("paused");
  });
});
