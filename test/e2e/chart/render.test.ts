import { createHash } from "node:crypto";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { parse, stringify } from "yaml";
import { GPU_LABELS } from "../../../hooks/src/workloads/gpu-nodes.js";
import { program } from "../../support/cli.js";
import { libraryChart, operatorChart, scratchFolder, Widgets, writeChart } from "../../support/helm-charts.js";
import { HELMS, render } from "../../support/helm.js";
import { run } from "../../support/lab.js";

type Rendered = Awaited<ReturnType<typeof render>>;

const widgets = new Widgets("render");
const crdOf = (id: string) => new Widgets(id).crd(["size"]);
const plain = { "crdlift/crds/widgets.yaml": widgets.crd(["size"]) };
const set = (values: object) =>
  Object.entries(values).map(([key, value]) => `--set-json=${key}=${JSON.stringify(value)}`);

const named = (objects: Rendered, kind: string, name: string) =>
  objects.find((object) => object.kind === kind && object.metadata.name.startsWith(name));
const podsIn = (objects: Rendered) =>
  objects.flatMap((object) => (object.kind === "Pod" ? [object] : (object.spec?.template ?? [])));
const rulesIn = (objects: Rendered) => named(objects, "ClusterRole", "demo-crdlift").rules;
const crdsIn = (objects: Rendered): string[] => rulesIn(objects)[1].resourceNames;

/** What the chart's own start script makes of the pre Job's volume. */
async function unpack(objects: Rendered, imageFiles?: string): Promise<string> {
  const [payload, work] = [scratchFolder(), scratchFolder()];
  for (const source of named(objects, "Job", "demo-crdlift-pre").spec.template.spec.volumes[1].projected.sources) {
    const { data = {}, binaryData = {} } = named(
      objects,
      source.secret ? "Secret" : "ConfigMap",
      (source.secret ?? source.configMap).name,
    );
    for (const [key, value] of Object.entries<string>(data))
      writeFileSync(join(payload, key), value, source.secret ? "base64" : "utf8");
    for (const [key, value] of Object.entries<string>(binaryData)) writeFileSync(join(payload, key), value, "base64");
  }
  const env = { CRDLIFT_WORK_DIR: work, ...(imageFiles && { CRDLIFT_PAYLOAD_DIR: payload, CRDLIFT_PROGRAM: program }) };
  await run(process.execPath, [join(imageFiles ?? payload, "start.mjs"), "--version"], { env });
  return work;
}

describe.each(HELMS)("on %s", (helm) => {
  const rendered = (chart: string, ...flags: string[]) => render(chart, flags, helm);

  test("files reach the hook byte for byte, in objects that a client-side apply accepts", async () => {
    const awkward = `# {{ .Values.no }} <no value> \\ufffd "\u0085\u2028\u007f\r\n---\r\n`;
    const files = {
      "crdlift/crds/large.yaml": Buffer.from(
        `${stringify(crdOf("large"))}---\n${awkward}# ${"é€😀<".repeat(70_000)}\n`,
      ),
      "crdlift/crds/awkward.yaml": Buffer.from(awkward.replace("\\ufffd", "")),
      "crds/nested/utf 16.YML": Buffer.from(`\ufeff${stringify(crdOf("utf16"))}`, "utf16le"),
    };
    const objects = await rendered(writeChart({ files }));
    const work = await unpack(objects);
    for (const [path, bytes] of Object.entries(files))
      expect(readFileSync(join(work, "crds", path)).equals(bytes)).toBe(true);
    expect(crdsIn(objects)).toEqual(["widgets.large.example.com", "widgets.utf16.example.com"]);
    for (const object of objects) {
      const asGoWritesIt = JSON.stringify(object).replace(/[<>&]/g, "\\u0000");
      expect(Buffer.byteLength(asGoWritesIt)).toBeLessThan(256 * 1024);
    }
  });

  test("the permissions name each CRD, however its file is written, and hold no wildcard", async () => {
    const files = {
      "crds/many.yaml":
        `\ufeff# top\n---\n${stringify(crdOf("a"))}--- # next\n\n---\n${stringify(crdOf("b"))}...\n`.replaceAll(
          "\n",
          "\r\n",
        ),
      "crds/one.json": JSON.stringify(crdOf("c"), null, "\t"),
      "crds/stream.json": `${JSON.stringify(crdOf("d"))}\n${JSON.stringify(crdOf("e"))}\n`,
      "crds/list.yml": { apiVersion: "v1", kind: "List", items: [crdOf("f")] },
      "crds/sorted.yaml": stringify(crdOf("g"), {
        indent: 6,
        sortMapEntries: (x, y) => (String(x.key) < String(y.key) ? 1 : -1),
      }),
      "crds/kustomization.yaml": { kind: "Kustomization", metadata: { name: "not.a.crd" }, resources: ["one.json"] },
      "crds/odd.yaml": "- 1\n---\njust text\n---\nkind: CustomResourceDefinition\nmetadata: 7\n",
      "crds/README.md": stringify(crdOf("readme")),
    };
    const objects = await rendered(writeChart({ files }), ...set({ "crdlift.retired": ["widgets.h.example.com"] }));
    expect(crdsIn(objects)).toEqual([..."abcdefgh"].map((id) => `widgets.${id}.example.com`));
    expect(JSON.stringify(objects.map(({ rules }) => rules))).not.toContain("*");
    expect(JSON.stringify(rulesIn(objects))).not.toContain("secrets");
  });

  test("each enabled subchart's CRDs go to exactly one hook, and its resources see its own values", async () => {
    const sub = (name: string, crdlift: boolean) => ({
      name,
      crdlift,
      files: {
        "crds/crd.yaml": crdOf(name),
        "values.yaml": { size: name },
        "crdlift/resources/w.yaml": stringify(new Widgets(name).object("w", { size: "{{ .Values.size }}" })),
      },
    });
    const subcharts = [{ ...sub("plain", false), subcharts: [sub("deep", true)] }, sub("off", false)];
    const objects = await rendered(writeChart({ files: plain, subcharts }), "--set=off.enabled=false");
    const hooks = objects
      .filter(({ kind, metadata }) => kind === "ClusterRole" && !metadata.name.endsWith("-uninstall"))
      .map(({ rules }) => rules[1].resourceNames);
    expect(hooks.sort()).toEqual([["widgets.deep.example.com"], ["widgets.plain.example.com", widgets.name]]);
    const scopes = podsIn(objects).flatMap(({ spec }) =>
      spec.containers[0].args.filter((arg: string) => arg.startsWith("--scope")),
    );
    expect(new Set(scopes)).toEqual(new Set(["--scope=plain/deep"]));
    expect(new Set(objects.map(({ kind, metadata }) => `${kind}/${metadata.name}`)).size).toBe(objects.length);
    const carried = readFileSync(
      join(await unpack(objects), "resources/charts/plain/crdlift/resources/w.yaml"),
      "utf8",
    );
    expect(parse(carried).spec.size).toBe("plain");
  });

  test("every pod takes the registry, pull secrets, tolerations and selector", async () => {
    const placement = { tolerations: [{ key: "infra", operator: "Exists" }], nodeSelector: { pool: "infra" } };
    const global = { imageRegistry: "registry.example.com", imagePullSecrets: ["pull"] };
    const pods = podsIn(await rendered(operatorChart, ...set({ global, crdlift: placement, operator: placement })));
    expect(pods).toHaveLength(7);
    for (const { spec } of pods) {
      expect(spec).toMatchObject({ ...placement, imagePullSecrets: [{ name: "pull" }] });
      expect(spec.containers[0].image).toBe("registry.example.com/library/node:24-alpine");
    }
  });
});

test("by default no pod tolerates anything, and each opts out of Istio and Linkerd", async () => {
  const pods = podsIn(await render(writeChart({ files: plain })));
  expect(pods).toHaveLength(6);
  for (const { metadata, spec } of pods) {
    expect(spec.tolerations).toBeUndefined();
    expect(metadata.labels["sidecar.istio.io/inject"]).toBe("false");
    expect(metadata.annotations["linkerd.io/inject"]).toBe("disabled");
  }
});

test("pods run on Linux nodes, and can do without a pod network or behind a default deny", async () => {
  const chart = writeChart({ files: plain });
  for (const { spec } of podsIn(await render(chart))) {
    expect([spec.nodeSelector, spec.hostNetwork]).toEqual([{ "kubernetes.io/os": "linux" }, undefined]);
  }
  const objects = await render(chart, set({ crdlift: { hostNetwork: true, networkPolicy: { enabled: true } } }));
  const eventsOf = ({ metadata }: Rendered[0]) => metadata.annotations["helm.sh/hook"].split(",");
  const policies = objects.filter(({ kind }) => kind === "NetworkPolicy");
  const runners = objects.filter(({ kind }) => ["Job", "Pod"].includes(kind));
  expect(policies.flatMap(eventsOf).sort()).toEqual(runners.flatMap(eventsOf).sort());
  for (const { metadata, spec } of podsIn(objects)) {
    expect(spec.hostNetwork).toBe(true);
    expect(spec.tolerations.map(({ key }) => key)).toContain("node.kubernetes.io/not-ready");
    for (const policy of policies) expect(metadata.labels).toMatchObject(policy.spec.podSelector.matchLabels);
  }
});

test("no object has pre-delete or test in a list of events", async () => {
  const events = (await render(operatorChart)).flatMap(({ metadata }) => metadata.annotations?.["helm.sh/hook"] ?? []);
  expect(new Set(events.filter((list) => /pre-delete|test/.test(list)))).toEqual(new Set(["pre-delete", "test"]));
});

test("a time-out of 0s sets no deadline", async () => {
  const objects = await render(writeChart({ files: plain }), ["--set=crdlift.timeout=0s"]);
  expect(objects.filter(({ spec }) => spec && "activeDeadlineSeconds" in spec)).toEqual([]);
  expect(podsIn(objects)).toHaveLength(6);
});

test("only Helm's own command is asked to print logs, unless a value says otherwise", async () => {
  // Flux builds Helm with no commit.
  const asFlux = `{{ include "crdlift.hooks" (set (omit . "Capabilities") "Capabilities" (dict "APIVersions" .Capabilities.APIVersions "HelmVersion" (dict "GitCommit" ""))) }}`;
  const prints = async (files: object, ...flags: string[]) =>
    JSON.stringify(await render(writeChart({ files: { ...plain, ...files } }), flags)).includes(
      "hook-output-log-policy",
    );
  expect(
    await Promise.all([
      prints({}),
      prints({}, "--set=crdlift.printLogs=false"),
      prints({ "templates/crdlift.yaml": asFlux }),
      prints({ "templates/crdlift.yaml": asFlux }, "--set=crdlift.printLogs=true"),
    ]),
  ).toEqual([true, false, false, true]);
});

test("a resource is carried whatever its file's suffix", async () => {
  const object = (name: string) => stringify(widgets.object(name, {}));
  const files = {
    "a.tpl": object("a"),
    b: object("b"),
    "c.yaml.gotmpl": object("c"),
    "README.md": object("no"),
    "notes.txt": "Words.",
  };
  const chart = writeChart({
    files: {
      ...plain,
      ...Object.fromEntries(Object.entries(files).map(([name, text]) => [`crdlift/resources/${name}`, text])),
    },
  });
  const carried = readdirSync(join(await unpack(await render(chart)), "resources/crdlift/resources"));
  expect(carried).toEqual(["a.tpl.yaml", "b.yaml", "c.yaml.gotmpl.yaml"]);
});

test("a CRD template is rendered once, and what else it renders stays in the manifest", async () => {
  const crd = { ...widgets.crd(["size"]), metadata: { name: widgets.name, annotations: { ca: "CA" } } };
  const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: ca}\nstringData:\n  ca: {{ $ca }}\n";
  const template = `{{ $ca := randAlpha 20 }}${secret}---\n{{ if .Values.crd }}\n${stringify(crd).replace("CA", "{{ $ca }}")}{{ end }}`;
  const chart = writeChart({ files: { "crdlift/templates/crd.yaml": template, "values.yaml": { crd: true } } });
  const objects = await render(chart);
  const shipped = parse(readFileSync(join(await unpack(objects), "crds/crdlift/templates/crd.yaml"), "utf8"));
  expect(shipped.metadata.annotations.ca).toBe(named(objects, "Secret", "ca").stringData.ca);
  expect(crdsIn(objects)).toEqual([widgets.name]);
  const kinds = async (flag: string) => (await render(chart, [flag])).map(({ kind }) => kind);
  expect(await kinds("--set=crd=false")).toEqual(["Secret"]);
  expect(await kinds("--set=crdlift.enabled=false")).toEqual(["Secret", "CustomResourceDefinition"]);
});

test("no UID is pinned on OpenShift", async () => {
  const uids = async (...flags: string[]) =>
    new Set(podsIn(await render(operatorChart, flags)).map(({ spec }) => spec.securityContext.runAsUser));
  expect(await uids()).toEqual(new Set([65532]));
  expect(await uids("--api-versions=security.openshift.io/v1")).toEqual(new Set([undefined]));
});

test("the longest release name gives valid names, and one name in two namespaces shares nothing", async () => {
  const chart = writeChart({ files: plain });
  for (const { metadata } of await render(chart, [], "helm3", "r".repeat(53)))
    expect(metadata.name.length).toBeLessThan(64);
  const [here, there] = await Promise.all([render(operatorChart), render(operatorChart, ["--namespace=other"])]);
  const ids = [...here, ...there].map(({ kind, metadata }) => `${kind}/${metadata.namespace}/${metadata.name}`);
  expect(new Set(ids).size).toBe(ids.length);
});

test("with the hooks off, carried resources are ordinary manifests", async () => {
  const files = { ...plain, "crdlift/resources/w.yaml": widgets.object("w", { size: "1" }) };
  expect(await render(writeChart({ files }), ["--set=crdlift.enabled=false"])).toEqual([
    widgets.object("w", { size: "1" }),
  ]);
});

test("a change to a CRD or a resource alone changes a tracked object", async () => {
  const digest = async (files: object) =>
    (await render(writeChart({ files: { ...plain, ...files } }))).find(({ data }) => data?.digest).data.digest;
  const changes = [
    {},
    {},
    { "crdlift/crds/widgets.yaml": widgets.crd(["b"]) },
    { "crdlift/resources/w.yaml": widgets.object("w", {}) },
  ];
  expect(new Set(await Promise.all(changes.map(digest))).size).toBe(3);
});

test("with its own permissions and account, the chart makes none", async () => {
  const flags = set({ crdlift: { rbac: { create: false }, serviceAccount: { create: false, name: "mine" } } });
  const objects = await render(writeChart({ files: plain }), flags);
  expect(new Set(objects.map(({ kind }) => kind))).toEqual(new Set(["ConfigMap", "Secret", "Job", "Pod"]));
  expect(new Set(podsIn(objects).map(({ spec }) => spec.serviceAccountName))).toEqual(new Set(["mine"]));
});

test("patches are templates, and CRDs are not", async () => {
  const crdPatches = { [widgets.name]: { metadata: { annotations: { from: "{{ .Release.Namespace }}/cert" } } } };
  const work = await unpack(
    await render(writeChart({ files: { ...plain, "values.yaml": { crdlift: { crdPatches } } } })),
  );
  expect(parse(readFileSync(join(work, "crd-patches.yaml"), "utf8"))[widgets.name].metadata.annotations.from).toBe(
    "apps/cert",
  );
});

test("an image that has the code gets none from the chart, and the Dockerfile puts it where the Job looks", async () => {
  const objects = await render(writeChart({ files: plain }), ["--set=crdlift.image.hasCode=true"]);
  const isUninstallRbac = ({ kind, metadata }) => /Role|Account/.test(kind) && metadata.name.endsWith("-uninstall");
  expect(JSON.stringify(objects.filter((object) => !isUninstallRbac(object))).length).toBeLessThan(30_000);
  const { value } = podsIn(objects)[0].spec.containers[0].env.find(({ name }) => name === "CRDLIFT_PROGRAM");
  const dockerfile = readFileSync(join(libraryChart, "../../Dockerfile"), "utf8");
  expect(dockerfile).toContain(` ${value}\n`);
  expect(JSON.stringify(objects.filter(({ kind }) => kind === "ConfigMap"))).not.toMatch(/\.m?js/);
  expect(dockerfile).toContain("/src/hooks/chart /opt/crdlift/hooks/chart\n");
  for (const { spec } of podsIn(objects))
    expect(spec.containers[0].command).toEqual(["node", "/opt/crdlift/hooks/chart/files/start.mjs"]);
  expect(readdirSync(join(await unpack(objects, join(libraryChart, "files")), "crds/crdlift/crds"))).toHaveLength(1);
});

test("a released chart's digest pins the default image, and no other", async () => {
  const pinned = `docker.io/library/node:24-alpine@sha256:${createHash("sha256").digest("hex")}`;
  const chart = writeChart({ files: { ...plain, "charts/crdlift/files/pinned-image": `${pinned}\n` } });
  const imageWith = async (...flags: string[]) => podsIn(await render(chart, flags))[0].spec.containers[0].image;
  expect(await imageWith()).toBe(pinned);
  expect(await imageWith("--set-string=crdlift.image.tag=22")).toBe("docker.io/library/node:22");
});

test("a pack stands for its sources, and one that is out of date is refused", async () => {
  const source = stringify(widgets.crd(["size"]));
  const sources = [{ path: "../../crds/widgets.yaml", sha256: createHash("sha256").update(source).digest("hex") }];
  const pack = JSON.stringify({
    apiVersion: "crdlift.dev/v1",
    kind: "Pack",
    crds: [{ name: widgets.name, kind: "Widget" }],
    sources,
  });
  const chart = (text: string) =>
    writeChart({ files: { "crdlift/crds/all.pack.json": pack, "crds/widgets.yaml": text } });
  const objects = await render(chart(source));
  expect(crdsIn(objects)).toEqual([widgets.name]);
  expect(readdirSync(join(await unpack(objects), "crds"))).toEqual(["crdlift"]);
  await expect(render(chart(`${source}# edited\n`))).rejects.toThrow(
    /crds\/widgets.yaml has changed .* Run `crdlift pack` again/,
  );
});

test("a chart too large for Helm's Secret is refused, with its size and the way out", async () => {
  const chart = writeChart({
    files: { "crdlift/crds/w.yaml": `${stringify(crdOf("big"))}${"# a line of text\n".repeat(240_000)}` },
  });
  await expect(render(chart)).rejects.toThrow(/would take about \d{4} KiB.*crdlift pack/);
});

test("the hook's code stays under 250 KiB, since every release Secret holds it", () => {
  expect(readFileSync(join(libraryChart, "files/crdlift.js.br")).length).toBeLessThan(250 * 1024);
});

test("a library that was never built says what to run", async () => {
  const chart = writeChart({ files: plain });
  rmSync(join(chart, "charts/crdlift/files/crdlift.js.br"));
  await expect(render(chart)).rejects.toThrow("npm ci");
});

test.each(["crdlift.setle=1s", "crdlift.timeout=soon", "policy.tolerate=true"])(
  "the value %s is refused",
  async (value) => {
    await expect(render(operatorChart, ["--set", value])).rejects.toThrow("schema");
  },
);

test("the operator's notes count GPU nodes by the labels that the operator uses", () => {
  const notes = readFileSync(join(operatorChart, "templates/NOTES.txt"), "utf8");
  const pairs = [...notes.matchAll(/^ {2}"(.+)" "(.+)"$/gm)].map(([, key, value]) => [key, value]);
  expect(Object.fromEntries(pairs)).toEqual(GPU_LABELS);
});
