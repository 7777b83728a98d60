import { counted, shellWord, type Finding } from "../model/finding.js";
import { describeFailure } from "../model/reading.js";
import { firstFew } from "../model/users.js";
import { someOf } from "../report/fold.js";
import type { CrdStatus, Kept, State } from "./types.js";

type Advice = Omit<Finding, "crd" | "severity"> & Partial<Pick<Finding, "severity">>;

const OF_STATE: Partial<Record<State, Advice>> = {
  terminating: { code: "crd-terminating", message: "is being deleted", remedy: "The doctor says what holds it." },
  "not-established": { code: "crd-not-established", message: "is not Established", remedy: "The doctor says why." },
  unreadable: {
    code: "record-unreadable",
    message: "has a record that can't be read",
    remedy: "Upgrade with the newest crdlift.",
  },
};

/** What is to be done about a CRD, most pressing first. `flags` aim a command at its cluster. */
export function adviceFor(crd: CrdStatus, flags: string, underWayAfter = Infinity): Finding[] {
  const all = [
    ...unreadable(crd),
    OF_STATE[crd.state],
    overwritten(crd),
    unfinished(crd, underWayAfter),
    position(crd),
    unconverted(crd),
    stale(crd, flags),
    unshipped(crd, flags),
    ...kept(crd),
  ];
  return all.flatMap((advice) => (advice ? { severity: "warning", ...advice, crd: crd.name } : []));
}

function unreadable({ unreadable = [] }: CrdStatus): Advice[] {
  const remedy = "Get its conversion webhook to answer. The doctor says more.";
  return unreadable.map((at) => ({
    code: "version-unreadable",
    severity: "error",
    message: describeFailure(at),
    remedy,
  }));
}

function overwritten({ state, overwrittenBy = "something else" }: CrdStatus): Advice | undefined {
  if (state !== "overwritten") return undefined;
  const remedy =
    "Stop that writer, and run the upgrade again. Until then, a write to an object can prune its newer fields.";
  return { code: "competing-writer", message: `${overwrittenBy} has rewritten it since crdlift did`, remedy };
}

function unfinished({ state, since }: CrdStatus, underWayAfter: number): Advice | undefined {
  if (state !== "bridge") return undefined;
  const message = since ? `has been between two releases since ${since}` : "is between two releases";
  if (Date.parse(since ?? "") > underWayAfter) return { code: "upgrade-under-way", severity: "info", message };
  return { code: "upgrade-unfinished", message, remedy: "Unless one is under way, run the upgrade or the sync again." };
}

function position({ state, position, positionReason }: CrdStatus): Advice | undefined {
  if (position === "ahead") return { code: "crd-ahead", severity: "info", message: `ahead: ${positionReason}` };
  if (position !== "behind" || state === "bridge") return undefined;
  return { code: "crd-behind", message: `behind: ${positionReason}`, remedy: "Upgrade the release." };
}

function unconverted({ unconverted, storage }: CrdStatus): Advice | undefined {
  return (
    unconverted && {
      code: "versions-differ",
      message: `its versions differ in ${someOf(unconverted)}, and no webhook converts them, so a write can lose fields`,
      remedy: `Write only through the storage version, ${storage}, until the versions agree or have a webhook.`,
    }
  );
}

function stale({ name, state, stored, storage }: CrdStatus, flags: string): Advice | undefined {
  const old = stored.filter((version) => version !== storage);
  if (old.length === 0 || state === "bridge" || state === "terminating") return undefined;
  return {
    code: "stored-versions-stale",
    message: `objects may still be stored as ${old.join(", ")}`,
    remedy: `Rewrite them: crdlift migrate ${shellWord(name)}${flags}`,
  };
}

/** No command that deletes is printed: that would take the objects along. */
function unshipped({ name, unshipped, objects }: CrdStatus, flags: string): Advice | undefined {
  if (!unshipped) return undefined;
  const has = objects === undefined ? "its objects can't be counted" : `it has ${counted(objects, "object")}`;
  const remedy =
    objects === 0
      ? "It can be deleted, once you know that nothing else installs or needs it."
      : `Move its objects before you delete it: kubectl get ${shellWord(name)} --all-namespaces${flags}`;
  return { code: "crd-unshipped", message: `nobody is known to ship it (${unshipped}), and ${has}`, remedy };
}

function kept({ state, kept, migrating }: CrdStatus): Advice[] {
  if (migrating && kept.length === 0) {
    const message = "its migrations go on, since an older release or API version can still write the old shape";
    return [{ code: "crd-kept", message, remedy: "Once none can, an upgrade finishes them." }];
  }
  if (state === "kept" && kept.length === 0) {
    const remedy = "Pass the release's CRDs as --crds to see what.";
    return [{ code: "crd-kept", message: "has more than its release ships, and its record does not say what", remedy }];
  }
  return kept.map((entry) => {
    const users = usersOf(entry);
    if ("version" in entry) {
      const remedy = "Once nothing names the version, an upgrade removes it.";
      return { code: "version-in-use", message: `${entry.version} is kept${users && ` for ${users}`}`, remedy };
    }
    const isUnused = !users && entry.objects !== undefined;
    return {
      code: "field-in-use",
      path: entry.field,
      object: entry.objects?.names[0],
      message: isUnused
        ? "is kept, though no object sets it now"
        : `is kept for ${users || "objects that can't be listed"}`,
      remedy: isUnused ? "Run the upgrade again." : "Once nothing sets the field, an upgrade removes it.",
    };
  });
}

function usersOf(entry: Kept): string {
  const { count = 0, names = [] } = ("objects" in entry && entry.objects) || {};
  const objects = count > 0 ? [`${counted(count, "object")}: ${firstFew(names, names.length, count)}`] : [];
  return [...entry.for, ...objects].join(", and ");
}
