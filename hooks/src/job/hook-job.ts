/** What the library chart tells a pod about itself, in CRDLIFT_JOB. */
export interface HookJob {
  role: "pre" | "post" | "pre-rollback" | "post-rollback" | "uninstall" | "keep" | "doctor";
  release: string;
  namespace: string;
  /** Of the Job, or of the doctor's bare Pod. */
  name: string;
  /** The Job that has to succeed first. */
  after?: string;
  /** In `inject`'s folders, where Job names end in a digest: what the names of this hook's Jobs begin with. */
  family?: string;
  /** There too: all the CRDs that have left the manifests. */
  crds?: string[];
  /** The ConfigMaps that hold the code. */
  code?: string[];
  allow?: string[];
  /** The CRDs that came from templates, which a chart without the hooks would give to Helm again. */
  templated?: string[];
}
