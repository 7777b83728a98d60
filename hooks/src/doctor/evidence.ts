import type { Cluster } from "../cluster/cluster.js";
import { ignoring } from "../cluster/errors.js";
import { listAll, type ListOptions } from "../cluster/list.js";
import { pathOf, resourceAt } from "../cluster/paths.js";
import type { Finding } from "../model/finding.js";
import { truncated } from "../model/finding.js";
import type { Metadata } from "../model/kube.js";

/** With no namespace, the whole cluster. */
export interface Scope {
  namespace?: string;
  release?: string;
}

export type Check = (evidence: Evidence) => Promise<Finding[]>;

/** What the checks read. Each thing is read once, when a check first asks for it, and nothing is ever changed. */
export class Evidence {
  /** Places that could not be looked at, by checks that went on without them. */
  readonly gaps = new Set<string>();
  /** How many of each kind were looked at. */
  readonly seen = new Map<string, number>();
  /** What was done besides looking. */
  readonly tried = new Set<string>();
  private readonly readings = new Map<unknown, Promise<unknown>>();

  constructor(
    readonly cluster: Cluster,
    readonly scope: Scope,
  ) {}

  saw(kind: string, count = 1): void {
    if (count > 0) this.seen.set(kind, (this.seen.get(kind) ?? 0) + count);
  }

  once<T>(key: unknown, read: () => Promise<T>): Promise<T> {
    if (!this.readings.has(key)) this.readings.set(key, read());
    return this.readings.get(key) as Promise<T>;
  }

  /** In the scope's namespace, unless `options` has another. An empty one stands for the whole cluster. */
  list<T extends { metadata: Metadata }>(
    apiVersion: string,
    plural: string,
    { namespace = this.scope.namespace, ...options }: ListOptions & { namespace?: string } = {},
  ): Promise<T[]> {
    const path = pathOf(resourceAt(apiVersion, plural), { namespace });
    return this.once(`${path} ${JSON.stringify(options)}`, () => listAll<T>(this.cluster, path, options));
  }

  get<T>(apiVersion: string, plural: string, target: { namespace?: string; name: string }): Promise<T | undefined> {
    const path = pathOf(resourceAt(apiVersion, plural), target);
    return this.once(path, () => this.cluster.get<T>(path));
  }

  /** For what only adds detail to a finding: without permission to read it, the finding says less. */
  optional<T>(reading: Promise<T>): Promise<T | undefined> {
    return reading.catch(ignoring());
  }

  ageMs(timestamp: string | undefined): number {
    return this.cluster.now() - Date.parse(timestamp ?? "");
  }
}

/** A reading that several checks share. */
export function shared<T>(read: (evidence: Evidence) => Promise<T>): (evidence: Evidence) => Promise<T> {
  return (evidence) => evidence.once(read, () => read(evidence));
}

/** One line of someone else's output, as a finding may quote it. */
export function excerpt(text: string, limit = 300): string {
  const line = text.trim().replace(/\s+/g, " ");
  return truncated(line, limit);
}
