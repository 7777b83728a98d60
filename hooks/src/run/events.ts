import { ignoring } from "../cluster/errors.js";
import { CRDS, crdPath, pathOf } from "../cluster/paths.js";
import type { Report } from "../model/report.js";
import { describeIdentity } from "../model/settings.js";
import { writes } from "../model/step.js";
import { OWN_LABELS, type RunContext } from "./context.js";

const EVENTS = { group: "", version: "v1", plural: "events" };
const NAMED_CRDS = 10;
const REASONS: Partial<Record<Report["status"], string>> = {
  done: "CrdsChanged",
  refused: "CrdsRefused",
  failed: "CrdsStopped",
};

/**
 * Leaves an Event in the release's namespace, and one on each of the first few CRDs concerned, where `kubectl describe`
 * shows it. A failure to is no failure of the run.
 */
export async function recordEvents(
  { cluster, settings }: RunContext,
  command: string,
  report: Report,
  uids: ReadonlyMap<string, string | undefined>,
): Promise<void> {
  const { status, steps, findings, summary } = report;
  const reason = REASONS[status];
  if (reason === undefined || findings.some(({ code }) => code === "cluster-unreachable")) return;
  const errors = findings.filter(({ severity }) => severity === "error");
  // Many can read Events, and what is said of an object may quote its values.
  const lines = [
    ...errors.map(({ crd, object, path, message, code }) => ({
      crd,
      text: `[${code}] ${[object, path, object ? undefined : message].filter(Boolean).join(" ")}`,
    })),
    ...steps
      .filter((step) => errors.length === 0 && writes(step))
      .map(({ crd, description }) => ({ crd, text: description })),
  ];
  const { me, phase } = settings;
  const lead = `${[command, phase].filter(Boolean).join(" ")} for ${describeIdentity(me)}`;
  const now = new Date(cluster.now()).toISOString();
  const leave = async (namespace: string, involvedObject: object, details: string[]): Promise<void> => {
    const body = {
      metadata: { generateName: "crdlift.", labels: OWN_LABELS },
      involvedObject,
      reason,
      type: status === "done" ? "Normal" : "Warning",
      message: `${lead}: ${summary} ${details.slice(0, 20).join("; ")}`.slice(0, 1_000),
      source: { component: "crdlift" },
      ...{ count: 1, firstTimestamp: now, lastTimestamp: now },
    };
    await cluster.text({
      method: "POST",
      path: pathOf(EVENTS, { namespace }),
      body,
      metadataOnly: "object",
      urgent: true,
    });
  };
  // The Events of an object that has no namespace must be in `default`.
  const leaveOnCrd = async (name: string): Promise<void> => {
    const uid =
      uids.get(name) ??
      (await cluster.request({ path: crdPath(name), metadataOnly: "object", urgent: true })).metadata.uid;
    const crd = {
      apiVersion: `${CRDS.group}/${CRDS.version}`,
      kind: "CustomResourceDefinition",
      name,
      uid,
    };
    await leave(
      "default",
      crd,
      lines.flatMap((line) => (line.crd === name ? [line.text] : [])),
    );
  };
  const namespace = { apiVersion: "v1", kind: "Namespace", name: me.namespace, namespace: me.namespace };
  const all = lines.map(({ crd, text }) => (crd ? `${crd}: ${text}` : text));
  const crds = [...new Set(lines.flatMap(({ crd }) => (crd?.includes(".") ? [crd] : [])))].slice(0, NAMED_CRDS);
  try {
    await leave(me.namespace, namespace, all).catch(ignoring());
    await Promise.all(crds.map((crd) => leaveOnCrd(crd).catch(ignoring())));
  } catch {
    // A server that doesn't answer must not hold up the end of the run twice.
  }
}
