import type { Allowance } from "./allowance.js";
import type { PreviewSink } from "./migration.js";

export type Phase = "pre" | "post";

/** Whom a run acts for. */
export interface Identity {
  namespace: string;
  /** Without one, no owner is recorded and no CRD is pruned. */
  release?: string;
  /** Tells apart the hooks of one release: the path of the subchart that has this one. */
  scope?: string;
  chart?: string;
  appVersion?: string;
}

export interface Workload {
  kind: "Deployment" | "StatefulSet";
  /** The release's, when absent. */
  namespace?: string;
  name: string;
}

export interface Settings {
  me: Identity;
  /** Both, when absent. */
  phase?: Phase;
  /** The deployer says that this release is an earlier one. */
  rollback: boolean;
  /** Helm has yet to render the release, so what it will send is unknown. */
  beforeHelm?: boolean;
  allow: Allowance[];
  /** The findings that are to refuse the run, although they are no errors. */
  failOn?: string[];
  /** Nothing but reads may be sent, not even a dry run. */
  readOnly?: boolean;
  waitFor: Workload[];
  /** Each `CRD/VERSION` may go although crdlift can't look for its users. With `pruneOnlyRetired`, only these CRDs may. */
  retired?: string[];
  pruneOnlyRetired?: boolean;
  /** The CRDs whose copies wait for `post`. */
  copyInPost?: string[];
  /** Where Helm keeps the revisions, if not in the release's namespace. */
  helmStorageNamespace?: string;
  /** The API server's minor version, where it is known. */
  kubernetes?: number;
  previews?: PreviewSink;
  settleMs: number;
  concurrency: number;
  backupDir?: string;
}

export function sameRelease(a: Identity, b: Identity): boolean {
  return a.release === b.release && (a.release === undefined || a.namespace === b.namespace);
}

export function sameHook(a: Identity, b: Identity): boolean {
  return sameRelease(a, b) && a.scope === b.scope;
}

export function describeIdentity({ namespace, release, appVersion }: Identity): string {
  const who = release === undefined ? "a run with no --release" : `release ${namespace}/${release}`;
  return appVersion === undefined ? who : `${who} (${appVersion})`;
}

/** Even with `--settle 0s`: an API server takes a moment to notice that a CRD has changed. */
export const LEAST_SETTLE_MS = 1_000;
