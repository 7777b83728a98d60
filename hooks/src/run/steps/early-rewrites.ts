import { fingerprint } from "../../model/json.js";
import type { KubeObject } from "../../model/kube.js";

const CONFIRMATIONS = 100;

/**
 * The objects that were stored again while a storage switch settled. An API server that has yet to notice the switch
 * stores the old version, and its reply doesn't show that. Such writes come first, so the objects are stored a second
 * time, in the same order, until many in a row have needed no change.
 */
export class EarlyRewrites {
  private readonly left = new Set<number>();
  private confirmed = 0;

  add({ metadata }: KubeObject, resourceVersion: string): void {
    this.left.add(fingerprint([metadata.uid, resourceVersion]));
  }

  /** A write that began before the switch changes the resourceVersion, and so its object is not among them. */
  covers(object: KubeObject): boolean {
    return this.confirmed >= CONFIRMATIONS && this.has(object);
  }

  noteSecondWrite(object: KubeObject, resourceVersion: string | undefined): void {
    if (this.has(object)) this.confirmed = resourceVersion === object.metadata.resourceVersion ? this.confirmed + 1 : 0;
  }

  private has({ metadata }: KubeObject): boolean {
    return this.left.has(fingerprint([metadata.uid, metadata.resourceVersion]));
  }
}
