/** A chart may render a CRD only while the cluster lacks it, by `lookup` or `.Capabilities`. Helm never upgrades that one. */
import { ignoring } from "../cluster/errors.js";
import { crdPath } from "../cluster/paths.js";
import { crdTemplatesIn, definitionsOf } from "../helm/crd-templates.js";
import { draftsOf } from "../helm/draft.js";
import { splitManifest } from "../helm/manifest.js";
import { objectsOf, partition } from "../helm/partition.js";
import { askHelm, Exit } from "../helm/programs.js";
import { hasAnnotations, helmAnnotations } from "../job/leaving-crds.js";
import type { Crd } from "../model/crd.js";
import type { Finding } from "../model/finding.js";
import type { KubeObject } from "../model/kube.js";
import { usableRecord } from "../model/record.js";
import { sameRelease } from "../model/settings.js";
import { normaliseSpec, specDigest } from "../schema/normalise.js";
import { isOn, only, written } from "./arguments.js";
import type { Subject } from "./subject.js";

/** Those that are this release's are to be upgraded. Another's, which the chart means to leave alone, has to be the same. */
export async function guardedCrds(
  subject: Subject,
  rendered: KubeObject[],
): Promise<{ crds: KubeObject[]; findings: Finding[] }> {
  const { session } = subject;
  const names = new Set(rendered.map(({ metadata }) => metadata.name));
  const [crds, findings]: [KubeObject[], Finding[]] = [[], []];
  for (const crd of (await mayHideAny(subject, names)) ? await withoutCluster(subject) : []) {
    const { name } = crd.metadata;
    const live = names.has(name) ? undefined : await session.cluster.get<Crd>(crdPath(name)).catch(ignoring(403));
    if (live === undefined) continue;
    const isOwner = usableRecord(live.metadata)?.owners.some((owner) => sameRelease(owner, session));
    if (isOwner || hasAnnotations(live.metadata, helmAnnotations(session))) crds.push(crd);
    else if (specDigest(normaliseSpec(live.spec)) !== specDigest(normaliseSpec((crd as Crd).spec))) {
      findings.push({
        code: "crd-unprotected",
        severity: "error",
        crd: name,
        message:
          "is not this release's, and differs from the chart's, which renders it only while the cluster lacks it",
        remedy:
          "Give it to crdlift with --crdlift-crds CHART, or leave it as it is with --crdlift-allow crd-unprotected.",
      });
    }
  }
  const isGiven = session.ownFlags.some((flag) => flag.startsWith("--crds="));
  return isGiven ? { crds: [], findings: [] } : { crds, findings };
}

async function mayHideAny({ chart, values }: Subject, rendered: ReadonlySet<string>): Promise<boolean> {
  const drafts = await draftsOf(chart);
  const definitions = definitionsOf(drafts);
  return drafts
    .filter((draft) => values.enabled.charts.includes(draft.chart))
    .flatMap((draft) => crdTemplatesIn(draft, definitions))
    .some(({ crds }) => crds.length === 0 || crds.some(({ name }) => !rendered.has(name)));
}

/** As for a first install on an empty cluster. A chart that can't be rendered so shows nothing. */
async function withoutCluster({ session, command, values }: Subject): Promise<KubeObject[]> {
  const { gitVersion } = await session.cluster.request<{ gitVersion: string }>({ path: "/version" });
  const args = [`--values=${values.file}`, `--namespace=${session.namespace}`, `--kube-version=${gitVersion}`];
  const hooks = isOn(command.flags, "--no-hooks") ? ["--no-hooks"] : [];
  const more = written(only(command.flags, ["--skip-schema-validation"]));
  const manifest = await askHelm(["template", ...args, ...hooks, ...more, "--", session.release, command.chart]).catch(
    (error: unknown) => (error instanceof Exit ? "" : Promise.reject(error as Error)),
  );
  return objectsOf(partition(splitManifest(manifest)).crds);
}
