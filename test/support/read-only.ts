import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { repositoryRoot, type Lab } from "./lab.js";

/** A kubeconfig with the example's read-only role, filled in for these API groups. */
export function readOnlyKubeconfig(lab: Lab, account: string, apiGroups: string[]): Promise<string> {
  const [own, ...rules] = parse(readFileSync(join(repositoryRoot, "examples/fleet/read-only-role.yaml"), "utf8")).rules;
  return lab.kubeconfigWith("default", account, [{ ...own, apiGroups }, ...rules]);
}

interface Planned {
  status: string;
  steps: { action: string; crd?: string; object?: string }[];
  findings: { code: string }[];
}

/** What a read-only plan and a full one must agree in. */
export function verdictOf({ status, steps, findings }: Planned) {
  return {
    status,
    steps: steps.map(({ action, crd, object }) => [action, crd, object]),
    findings: findings.filter(({ code }) => code !== "check-skipped"),
  };
}
