import compare from "semver/functions/compare.js";
import type { Metadata } from "./kube.js";

export function crdVersionOf({ annotations = {} }: Metadata): string | undefined {
  const isVersionKey = (key: string): boolean =>
    key.endsWith("/bundle-version") || key === "operator.prometheus.io/version";
  return Object.entries(annotations).find(([key]) => isVersionKey(key))?.[1];
}

/** Undefined unless both are versions: a commit hash, or `latest`, says nothing. */
export function compareVersions(a: string | undefined, b: string | undefined): number | undefined {
  const [x, y] = [a, b].map((text) => /^v?(\d{1,15}(?:\.\d{1,15})*)(?:-([^+]+))?(?:\+.*)?$/.exec(text?.trim() ?? ""));
  if (!x || !y) return undefined;
  const [left = [], right = []] = [x, y].map(([, numbers = ""]) => numbers.split(".").map(Number));
  for (let i = 0; i < Math.max(left.length, right.length); i++) {
    const difference = (left[i] ?? 0) - (right[i] ?? 0);
    if (difference !== 0) return Math.sign(difference);
  }
  try {
    return compare(x[2] ? `0.0.0-${x[2]}` : "0.0.0", y[2] ? `0.0.0-${y[2]}` : "0.0.0", { loose: true });
  } catch {
    return undefined;
  }
}

/** Of two API versions, such as `v1beta2` and `v1`: positive if the first is the later. */
export function compareApiVersions(a: string, b: string): number {
  const rank = (version: string): number => {
    const [, major = 0, stage = "stable", minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version) ?? [];
    return Number(major) * 1e6 + ["alpha", "beta", "stable"].indexOf(stage) * 1e3 + Number(minor);
  };
  return rank(a) - rank(b);
}
