import { ignoring } from "../../cluster/errors.js";
import { groupPath } from "../../cluster/paths.js";
import { splitApiVersion } from "../../model/kube.js";
import { shared, type Evidence } from "../evidence.js";

/** As much of a type as is known. */
export interface Wanted {
  group?: string;
  version?: string;
  kind?: string;
  plural?: string;
}

type Discovered = { resources?: { name: string; kind: string }[] };

const readApiVersions = shared(async ({ cluster }): Promise<string[]> => {
  const { groups } = await cluster.request<{ groups: { versions: { groupVersion: string }[] }[] }>({ path: "/apis" });
  return ["v1", ...groups.flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion))];
});

/** The API versions that serve it. One whose server is down may, so it counts when its group is the one asked for. */
export async function servedAt(evidence: Evidence, { group, version, kind, plural }: Wanted): Promise<string[]> {
  const found: string[] = [];
  for (const apiVersion of await readApiVersions(evidence)) {
    const offered = splitApiVersion(apiVersion);
    if (offered.group !== (group ?? offered.group) || offered.version !== (version ?? offered.version)) continue;
    const path = groupPath(offered);
    const discovered = await evidence.once(path, () =>
      evidence.cluster.request<Discovered>({ path, urgent: true }).catch(ignoring()),
    );
    const matches = discovered?.resources?.some(
      (resource) => resource.kind === (kind ?? resource.kind) && resource.name === (plural ?? resource.name),
    );
    const mayServe = matches === undefined && group !== undefined;
    if (matches || mayServe) found.push(apiVersion);
  }
  return found;
}
