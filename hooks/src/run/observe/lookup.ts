import type { Self } from "../../model/deployer.js";
import type { Observed } from "../../model/observed.js";
import { Halt, type RunContext } from "../context.js";
import { CrdReader } from "./crds.js";
import { Owners } from "./owners.js";
import type { Lookup } from "./resources.js";

/** The first look at a cluster: who this run is, and which CRDs there are. */
export async function lookUp({ cluster, settings }: RunContext): Promise<Lookup> {
  const crds = new CrdReader(cluster);
  await crds.list();
  return { cluster, crds, owners: await Owners.of(cluster, settings) };
}

export function cannotListCrds(): Halt {
  const message = "this user is forbidden to list CRDs, and so can't find the release's";
  return new Halt("refused", [{ code: "forbidden", severity: "error", message }]);
}

/** For a command that needs few of the facts. */
export function nothingObserved(self: Self, now: number): Observed {
  const resources = { shipped: [], departed: [], inventory: [] };
  const none = {
    departed: [],
    revisions: [],
    versionUses: new Map(),
    leftBehind: [],
    admission: [],
    missingNamespaces: [],
    neighbours: [],
    findings: [],
  };
  return { self, now, resources, ...none };
}
