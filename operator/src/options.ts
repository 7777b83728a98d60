import { Command, InvalidArgumentError } from "commander";

export interface Options {
  namespace: string;
  leaderElect?: string;
  healthPort: number;
}

export function buildProgram(): Command {
  return new Command("gpu-plugin-operator")
    .description("Runs NVIDIA's device plugin on the nodes that GpuPolicies and GpuNodePools select.")
    .requiredOption("--namespace <name>", "where the DaemonSets go")
    .option("--leader-elect <lease>", "act only while holding this Lease")
    .option("--health-port <port>", "where /healthz and /readyz are served", parsePort, 8081);
}

function parsePort(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError("It is not a port.");
  return Number(text);
}
