import {
  namesWebhook,
  schemaOf,
  servedVersions,
  storageVersion,
  storedVersions,
  usesWebhook,
  versionNamed,
  type Crd,
  type CrdSpec,
} from "../../model/crd.js";
import { equal } from "../../model/json.js";
import { failures, type Reading } from "../../model/reading.js";
import type { WebhookTrial } from "../../model/record.js";
import { fieldsOnlyIn } from "../../schema/lost-fields.js";
import { withoutCa } from "../specs/ca-bundle.js";

/** Where a CRD's conversion webhook is in its life. docs/contributors/architecture.md has the moves from each state. */
export type ConversionKind = "none" | "starting" | "steady" | "repointing" | "ending" | "foreign" | "shared";

export interface ConversionState {
  kind: ConversionKind;
  /** The version to store every object in while the old webhook lives, since some are in one that only it knows. */
  storeAs?: string;
  /** The served versions that the release drops, and that nothing converts to once its operator runs. */
  unconvertible: string[];
}

export interface ConversionFacts {
  live: Crd;
  shipped: CrdSpec;
  /** Whether the release may take anything away. */
  isAhead: boolean;
  isRollback: boolean;
  /** Whether somebody other than the release set the live webhook. */
  isForeign: boolean;
  /** Whether the release has migrations for the CRD, which can take a webhook's place. */
  migrates: boolean;
  /** Present while the live webhook is one that crdlift has turned on, and that has yet to answer. */
  trial?: WebhookTrial;
  readings: readonly Reading[];
}

export function conversionStateOf(facts: ConversionFacts): ConversionState {
  const kind = kindOf(facts);
  if (kind === "none" || kind === "starting" || kind === "shared") return { kind, unconvertible: [] };
  const { live, shipped, isRollback, readings } = facts;
  const isDown = failures(readings).length > 0;
  const dropped = servedVersions(live.spec).filter((name) => !versionNamed(shipped, name)?.served);
  const home = homeOf(facts);
  const isStranded = (stored: string): boolean =>
    kind === "ending" ? stored !== home && (isRollback || !facts.migrates) : !versionNamed(shipped, stored);
  // The release that goes forward from a broken webhook may be the one that mends it.
  const storesFirst = storedVersions(live).some((stored) => stored !== home && isStranded(stored));
  return {
    kind,
    storeAs: storesFirst && (isRollback || !isDown) ? home : undefined,
    unconvertible: dropped.filter((name) => isRollback || !canConvert(name, kind, facts)),
  };
}

/** Whether a webhook converts the CRD once the upgrade is over. */
export function endsWithWebhook({ kind }: ConversionState): boolean {
  return kind !== "none" && kind !== "ending";
}

function kindOf({ live, shipped, isAhead, isRollback, isForeign, trial, readings }: ConversionFacts): ConversionKind {
  if (!usesWebhook(live.spec)) return isAhead && usesWebhook(shipped) ? "starting" : "none";
  if (!isAhead) return "shared";
  // A release with one version may still have a webhook for the versions that it drops. Only an answer shows that.
  const isAwake = namesWebhook(shipped) && !isRollback && !trial && failures(readings).length === 0;
  if (!usesWebhook(shipped) && !isAwake) return "ending";
  if (isForeign) return "foreign";
  if (trial) return namesWebhook(trial) ? "repointing" : "starting";
  return equal(withoutCa(live.spec.conversion), withoutCa(shipped.conversion)) ? "steady" : "repointing";
}

/** A version that the old webhook can convert to, and that the release has, if there is one. */
function homeOf({ live, shipped }: ConversionFacts): string {
  const stored = storageVersion(live.spec).name;
  const wanted = [storageVersion(shipped).name, stored, ...servedVersions(shipped)];
  return wanted.find((name) => versionNamed(shipped, name) && versionNamed(live.spec, name)?.served) ?? stored;
}

function canConvert(version: string, kind: ConversionKind, facts: ConversionFacts): boolean {
  const { live, shipped, migrates, readings } = facts;
  if (kind === "ending") {
    const old = schemaOf(versionNamed(live.spec, version) ?? storageVersion(live.spec));
    return migrates || fieldsOnlyIn(old, schemaOf(storageVersion(shipped)), true).length === 0;
  }
  // A webhook that is down for every version says nothing about this one.
  const isDown = failures(readings).some((reading) => versionNamed(shipped, reading.version)?.served);
  return isDown || readings.some((reading) => reading.version === version && reading.outcome === "read");
}
