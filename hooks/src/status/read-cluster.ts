import pMap from "p-map";
import type { Cluster } from "../cluster/cluster.js";
import { pages } from "../cluster/list.js";
import { CRDS, pathOf } from "../cluster/paths.js";
import { Evidence } from "../doctor/evidence.js";
import type { Crd } from "../model/crd.js";
import { describe, missing, type Described } from "./describe.js";
import { lookUpOwners } from "./look-up-owners.js";
import { withObjects } from "./objects.js";
import { ownerName } from "./owners.js";
import type { Wanted } from "./position.js";
import type { CrdStatus, Owner, Selection } from "./types.js";

export interface Question extends Selection {
  wanted?: Wanted;
}

const COUNTS_AT_ONCE = 4;

/** One cluster's CRDs, in order of name. It only reads, and needs no permission but to list CRDs. */
export async function readCluster(cluster: Cluster, question: Question, signal: AbortSignal): Promise<CrdStatus[]> {
  const all: Described[] = [];
  for await (const { items } of pages<Crd>(cluster, pathOf(CRDS))) {
    all.push(...items.map((crd) => describe(crd, question.wanted)));
  }
  const evidence = new Evidence(cluster, {});
  for (const { status, claims } of all) status.owners = await lookUpOwners(evidence, status.name, claims);
  const statuses = all.map(({ status }) => status);
  for (const status of statuses) status.unshipped = unshippedBecause(status, question);

  const asked = all.filter(({ status }) => isAskedAbout(status, question));
  const present = await pMap(asked, (crd) => withObjects(cluster, crd), { concurrency: COUNTS_AT_ONCE, signal });
  const absent = [...(question.wanted?.crds.keys() ?? [])].filter((name) => !statuses.some((one) => one.name === name));
  return [...present, ...absent.map(missing)].sort((a, b) => a.name.localeCompare(b.name));
}

function isSelected({ namespace, release }: Owner, selection: Selection): boolean {
  return release === (selection.release ?? release) && namespace === (selection.namespace ?? namespace);
}

function isAskedAbout({ name, owners, unshipped }: CrdStatus, { wanted, ...selection }: Question): boolean {
  const isNarrowed = (selection.release ?? selection.namespace) !== undefined;
  if (wanted?.crds.has(name) || (unshipped && wanted && isRelated(name, [...wanted.crds.keys()]))) return true;
  return isNarrowed ? owners.some((owner) => isSelected(owner, selection)) : !wanted;
}

function unshippedBecause({ name, owners }: CrdStatus, question: Question): string | undefined {
  const { wanted, release } = question;
  if (wanted?.crds.has(name)) return undefined;
  const living = owners.filter(({ former }) => !former);
  if (owners.length > 0 && living.length === 0)
    return owners.map((one) => `${ownerName(one)} ${one.former}`).join("; ");
  if (!wanted) return undefined;
  if (release && living.length > 0 && living.every((owner) => isSelected(owner, question))) {
    return `--crds does not have it, and only ${release} owns it`;
  }
  const isNameless = living.every((owner) => owner.release === undefined && owner.tool !== "Argo CD");
  return isNameless && isRelated(name, [...wanted.crds.keys()])
    ? "--crds does not have it, and no release is known to"
    : undefined;
}

/** Of the same group, or of one that was renamed, as traefik.containo.us was to traefik.io. */
function isRelated(name: string, shipped: string[]): boolean {
  const groupOf = (crd: string): string => crd.slice(crd.indexOf("."));
  const stemOf = (crd: string): string => crd.split(".", 2).join(".");
  return shipped.some((other) => groupOf(other) === groupOf(name) || stemOf(other) === stemOf(name));
}
