import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import type { Cluster } from "../../../hooks/src/cluster/cluster.js";
import { connect } from "../../../hooks/src/cluster/connect.js";
import { isApiError } from "../../../hooks/src/cluster/errors.js";
import { crdPath, pathOf, resourceOf } from "../../../hooks/src/cluster/paths.js";
import { loadRelease, readSources } from "../../../hooks/src/load/release.js";
import { schemaOf, versionNamed, type Crd, type Schema } from "../../../hooks/src/model/crd.js";
import { stringifyJson, type JsonObject } from "../../../hooks/src/model/json.js";
import { splitApiVersion } from "../../../hooks/src/model/kube.js";
import { coerce } from "../../../hooks/src/schema/coerce.js";
import { compileChecker } from "../../../hooks/src/schema/validate/checker.js";
import { corpusDir, describeWithCorpus } from "../../support/corpus.js";
import { useLab, waitFor } from "../../support/lab.js";
import { mutate, Random } from "../../unit/schema/validate/mutate.js";
import { KEYWORDS, NEWER_RULES, RULES, specimenSchema, type Specimen } from "../../unit/schema/validate/specimens.js";

const lab = useLab({ apiOnly: true });
let cluster: Cluster;
let minor: number;

beforeAll(async () => {
  cluster = await connect({ kubeconfig: lab.kubeconfig });
  minor = parseInt((await cluster.request<{ minor: string }>({ path: "/version" })).minor);
});
afterAll(() => cluster.close());

interface Trial {
  crd: Crd;
  object: JsonObject;
  /** What to show of the schema when the two disagree. */
  about?: Schema;
}

async function install(crd: Crd) {
  await cluster.apply(crdPath(crd.metadata.name), crd);
  const version = crd.spec.versions.find(({ served }) => served)!.name;
  await waitFor(crd.metadata.name, () => cluster.get(pathOf(resourceOf(crd.spec, version))));
}

const versionFor = ({ crd, object }: Trial) =>
  versionNamed(crd.spec, splitApiVersion(object.apiVersion as string).version)!;
const schemaFor = (trial: Trial) => schemaOf(versionFor(trial));

/** The reason that the server refuses to create the object, if it does. */
async function refusal({ crd, object }: Trial): Promise<string | undefined> {
  const resource = resourceOf(crd.spec, splitApiVersion(object.apiVersion as string).version);
  const path = pathOf(resource, crd.spec.scope === "Namespaced" ? { namespace: "default" } : {});
  try {
    await cluster.text({ method: "POST", path, body: object, query: { dryRun: "All", fieldValidation: "Ignore" } });
    return undefined;
  } catch (error) {
    if (isApiError(error, 400, 422)) return error.message;
    throw error;
  }
}

function verdictFor(trial: Trial) {
  const schema = schemaFor(trial);
  return compileChecker(schema, versionFor(trial).subresources, minor)(coerce(trial.object, schema).object, "new");
}

async function expectAgreement(name: string, trials: Trial[], mostUnchecked: number) {
  const tally = { accepted: 0, refused: 0, unchecked: 0 };
  const disagreements: string[] = [];
  for (const trial of trials) {
    const { violations, unchecked } = verdictFor(trial);
    const server = await refusal(trial);
    const isUnchecked = violations.length === 0 && unchecked.length > 0;
    const answer = server ? "refused" : "accepted";
    tally[isUnchecked ? "unchecked" : answer]++;
    if (isUnchecked ? mostUnchecked > 0 : violations.length > 0 === (server !== undefined)) continue;
    const said = [trial.about, trial.object.spec, violations[0]?.message ?? unchecked[0]?.message, server];
    disagreements.push(said.map((part) => stringifyJson(part ?? null).slice(0, 400)).join(" | "));
  }
  process.stderr.write(`${name}: ${JSON.stringify(tally)}\n`);
  expect(disagreements).toEqual([]);
  expect(tally.unchecked).toBeLessThanOrEqual(trials.length * mostUnchecked);
  expect(Math.min(tally.accepted, tally.refused)).toBeGreaterThan(trials.length / 10);
}

async function installSpecimens(kind: string, specimens: Specimen[]): Promise<Trial[]> {
  const plural = `${kind.toLowerCase()}s`;
  const versions = [
    { name: "v1", served: true, storage: true, schema: { openAPIV3Schema: specimenSchema(specimens) } },
  ];
  const crd: Crd = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.example.com` },
    spec: { group: "example.com", scope: "Cluster", names: { kind, plural }, versions },
  };
  await install(crd);
  const header = { apiVersion: "example.com/v1", kind, metadata: { name: "trial" } };
  return specimens.flatMap(([about, values], i) =>
    values.map((value) => ({ crd, about, object: { ...header, spec: { [`f${i}`]: value } } })),
  );
}

function mutations(trials: Trial[], count: number, seed: number): Trial[] {
  const random = new Random(seed);
  return Array.from({ length: count }, () => {
    const trial = random.pick(trials);
    return { crd: trial.crd, object: mutate(trial.object, schemaFor(trial), random) };
  });
}

test("the checker and the API server agree on every OpenAPI keyword and format", async () => {
  await expectAgreement("keywords", await installSpecimens("Keyword", KEYWORDS), 0);
});

test("they agree on CEL and on Kubernetes' function libraries", async () => {
  await expectAgreement("rules", await installSpecimens("Rule", minor >= 34 ? [...RULES, ...NEWER_RULES] : RULES), 0);
});

test("they agree on 1,000 seeded mutations of those objects", async () => {
  const trials = await installSpecimens("Mutant", [...KEYWORDS, ...RULES]);
  await expectAgreement("mutations", mutations(trials, 1000, 1), 0.05);
});

describeWithCorpus("on published CRDs", () => {
  const load = async (crds: string, objects = crds) => {
    const resources = [join(corpusDir, objects, "objects.yaml")];
    const release = loadRelease(
      await readSources({ crds: [join(corpusDir, crds, "crds")], migrations: [], resources }),
    );
    const trials = release.resources!.flatMap(({ object: { status, ...object } }) =>
      release.crds.filter(({ crd }) => crd.spec.names.kind === object.kind).map(({ crd }) => ({ crd, object })),
    );
    return { crds: release.crds.map(({ crd }) => crd), trials };
  };

  test.each([
    ["gateway-api", 1000],
    ["prometheus-operator", 300],
    ["gpu-operator", 200],
  ])("they agree on %s's objects and %d seeded mutations of them", async (project, count) => {
    const tag = { "gateway-api": minor >= 32 ? "v1.6.1" : "v1.1.0", "prometheus-operator": "v0.93.0" }[project];
    const { crds, trials } = await load(`${project}/${tag ?? "v26.7.0"}`);
    for (const crd of crds) await install(crd);
    await expectAgreement(project, [...trials, ...mutations(trials, count, 2)], 0.05);
  });

  test("gateway-api v0.8.1 rejects three HTTPRoutes and one Gateway of v0.5.1", async () => {
    const { trials } = await load("gateway-api/v0.8.1", "gateway-api/v0.5.1");
    const rejected = trials.filter((trial) => {
      const schema = schemaFor(trial);
      return compileChecker(schema)(coerce(trial.object, schema).object, "stored").violations.length > 0;
    });
    expect(rejected.map(({ object }) => object.kind).sort()).toEqual([
      "Gateway",
      "HTTPRoute",
      "HTTPRoute",
      "HTTPRoute",
    ]);
  });
});
