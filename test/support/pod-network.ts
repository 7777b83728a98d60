import { describe, test } from "@jest/globals";
import { canHavePodNetwork } from "../../scripts/src/lab/node/network.js";
import { missingFrom, type OperatorRelease } from "../../scripts/src/lab/operators.js";

/** For tests whose lab has a pod network, and runs these releases. Jest still runs the body of a skipped block. */
export function describeWithPods(name: string, releases: OperatorRelease[], body: () => void): void {
  const lack = canHavePodNetwork()
    ? releases.length > 0 && missingFrom(releases)
    : "network namespaces can't be made here, with unshare, nsenter and ip";
  if (!lack) return describe(name, body);
  process.stderr.write(`Skipping "${name}": ${lack}. See docs/contributors/lab.md.\n`);
  describe(name, () => test.skip(lack, () => undefined));
}
