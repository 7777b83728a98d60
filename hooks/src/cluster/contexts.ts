import { InputError } from "../model/input-error.js";
import { Cluster, type ClusterOptions } from "./cluster.js";
import { connect, kubeconfigFiles } from "./connect.js";
import { contextNames, currentContext, readKubeconfigs } from "./kubeconfig-files.js";
import { connectionTo } from "./kubeconfig.js";

export interface ContextChoice {
  kubeconfig?: string;
  context?: string[];
  allContexts?: boolean;
}

/** One cluster of several. */
export interface Target {
  context: string;
  connect(options: ClusterOptions): Promise<Cluster> | Cluster;
}

/** The kubeconfig is parsed once, however many contexts it has. Nothing is sent. */
export function targetsOf({ kubeconfig: file, context = [], allContexts }: ContextChoice): Target[] {
  const kubeconfig = readKubeconfigs(kubeconfigFiles(file));
  if (!allContexts && context.length === 0) {
    const name = currentContext(kubeconfig) ?? "in-cluster";
    return [{ context: name, connect: (options) => connect({ kubeconfig: file, ...options }) }];
  }
  const known = contextNames(kubeconfig);
  if (known.length === 0) throw new InputError("found no context: pass --kubeconfig, or set KUBECONFIG");
  const unknown = context.find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new InputError(`there is no context "${unknown}"`, { file: kubeconfig.paths.join(", ") });
  return (allContexts ? known : [...new Set(context)]).map((name) => ({
    context: name,
    connect: (options) => new Cluster(connectionTo(kubeconfig, name), options),
  }));
}
