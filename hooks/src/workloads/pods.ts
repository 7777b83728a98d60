import { shellWord } from "../model/finding.js";
import type { Metadata } from "../model/kube.js";
import { isOwnedBy, trueCondition } from "./objects.js";
import type { Container, ContainerStatus, Exit, Node, Pod } from "./types.js";

export function podsOf(owner: { metadata: Metadata }, pods: readonly Pod[]): Pod[] {
  return pods.filter((pod) => isOwnedBy(pod, owner));
}

export function isReady({ status }: Pod | Node): boolean {
  return trueCondition(status?.conditions, "Ready") !== undefined;
}

export function containersOf({ status }: Pod): ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

export function specOf({ spec }: Pod, container: string): Container | undefined {
  return [...(spec.initContainers ?? []), ...spec.containers].find(({ name }) => name === container);
}

export function exitOf({ state, lastState }: ContainerStatus): Exit | undefined {
  return state?.terminated ?? lastState?.terminated;
}

/** The remedy where no better one is known. */
export function describePod({ metadata: { namespace = "", name } }: Pod): string {
  return `See more with: kubectl describe pod -n ${shellWord(namespace)} ${shellWord(name)}`;
}
