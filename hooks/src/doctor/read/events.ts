import { ignoring } from "../../cluster/errors.js";
import type { Metadata } from "../../model/kube.js";
import type { Pod } from "../../workloads/types.js";
import { shared, type Evidence } from "../evidence.js";

export type Event = {
  metadata: Metadata;
  involvedObject: { kind?: string; namespace?: string; name?: string; uid?: string };
  reason?: string;
  message?: string;
  count?: number;
  lastTimestamp?: string;
  eventTime?: string;
  source?: { host?: string };
  reportingInstance?: string;
};

/** Newest first. */
export async function readEvents(evidence: Evidence, reason: string): Promise<Event[]> {
  const events = await evidence.list<Event>("v1", "events", { fieldSelector: `reason=${reason}` });
  return events.toSorted(newestFirst);
}

/** Newest first. */
export const readWarnings = shared(async (evidence): Promise<Event[]> => {
  const events = await evidence.list<Event>("v1", "events", { fieldSelector: "type!=Normal" }).catch(ignoring(403));
  if (!events) evidence.gaps.add("no permission to list events, so some causes are unknown");
  return (events ?? []).toSorted(newestFirst);
});

export async function warningsAbout(evidence: Evidence, pod: Pod): Promise<Event[]> {
  return (await readWarnings(evidence)).filter((event) => isAbout(event, pod));
}

export function timeOf({ lastTimestamp, eventTime, metadata }: Event): string {
  return lastTimestamp ?? eventTime ?? metadata.creationTimestamp ?? "";
}

export function isAbout({ involvedObject: { namespace, name, uid } }: Event, { metadata }: Pod): boolean {
  return uid ? uid === metadata.uid : namespace === metadata.namespace && name === metadata.name;
}

function newestFirst(a: Event, b: Event): number {
  return timeOf(b).localeCompare(timeOf(a));
}
