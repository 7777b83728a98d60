/** No object may have this name. Helm applies it first, fails, and prints it. */
export const BARRIER = "Use_helm_crdlift_rollback_for_this_revision";
const DOCUMENT = `---
# A plain rollback to this revision would leave its operator without its fields or versions.
apiVersion: v1
kind: ConfigMap
metadata:
  name: ${BARRIER}
`;

export function isBarred(manifest: string): boolean {
  return manifest.startsWith(DOCUMENT);
}

/** A stored revision's manifest, such that a plain `helm rollback` to it fails before it changes anything. */
export function withBarrier(manifest: string): string {
  return DOCUMENT + (manifest.startsWith("---") ? manifest : `---\n${manifest}`);
}
