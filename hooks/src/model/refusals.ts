import { crdNameOf, describeReference, type CarriedReference } from "./carried.js";
import { shellWord, truncated, type Finding } from "./finding.js";

// The findings that a plan can foresee, and that a step can also meet in a reply.

export function cleanupForbidden(crd: string): Finding {
  const message = "has left this release, and stays: crdlift has no permission to delete it";
  const remedy = `Add ${crd} to the chart's crdlift.retired.`;
  return { code: "forbidden", severity: "warning", crd, message, remedy };
}

export function deletionForbidden(reference: CarriedReference): Finding {
  const message = "is no longer carried, and stays: crdlift has no permission to delete it";
  const { name, namespace } = reference;
  const target = [crdNameOf(reference), name, ...(namespace ? ["--namespace", namespace] : [])];
  const remedy = `If nothing needs it: kubectl delete ${target.map(shellWord).join(" ")}`;
  return { code: "forbidden", severity: "warning", object: describeReference(reference), message, remedy };
}

export function copyInPostRemedy(crd: string): string {
  const flag = `--copy-in-post ${shellWord(crd)}`;
  return `With ${flag}, or the chart's crdlift.copyInPost, the copy waits for post, and the new operator starts without it.`;
}

export function crdRejected(crd: string, reason: string): Finding {
  const message = `the API server rejects it: ${reason.replace(/^CustomResourceDefinition\S* "[^"]*" is invalid: /, "")}`;
  const remedy = "Correct the CRD in the release.";
  return { code: "crd-rejected", severity: "error", crd, message: shortened(message), remedy };
}

export function storageStranded(crd: string, version: string, reason: string): Finding {
  const message = `its objects must be stored as ${version} while the running operator's webhook can convert them: ${reason}`;
  const remedy =
    "The operator has not been changed. Get its webhook to answer, fix or delete any objects named above, and run this again.";
  return { code: "storage-stranded", severity: "error", crd, message, remedy };
}

/** The server quotes whole schemas, in Go's syntax. */
export function shortened(message: string): string {
  const text = message.replace(/(Invalid value|Unsupported value): (?:[\w.[\]*]*\{.{80,}?\}|\{.{80,}?\}): /gs, "$1: ");
  return truncated(text, 600);
}
